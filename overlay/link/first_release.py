"""What a broker of the first release cannot take over a link, and what it is given instead."""

from seshat.filters.batch import expanded_sizes
from seshat.filters.tree import Query, without_header_fallback

from ..envelope import Envelope

JSON = "JSON messages"
ENTITIES = "XML messages that define entities"
HEADERS = "headers"


def unreadable(envelope: Envelope) -> dict[str, list[int]]:
    """Returns the indices of the messages that such a broker cannot read, by their kind."""
    found = {JSON: list(envelope.batch.json_indices()), ENTITIES: list(expanded_sizes(envelope.batch))}
    return {kind: indices for kind, indices in found.items() if indices}


def readable_query(query: Query) -> Query:
    """Returns the query for such a parent. It has no headers to send, so a selector needs only the body."""
    return without_header_fallback(query)
