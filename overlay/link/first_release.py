"""What a broker of the first release cannot take over a link, and what it is given instead."""

from collections.abc import Sequence

from seshat.filters.batch import expanded_sizes
from seshat.filters.syntax import encode
from seshat.filters.tree import Query, without_header_fallback

from ..dead import original_topic
from ..envelope import Envelope


def unreadable(envelope: Envelope) -> dict[str, Sequence[int]]:
    """Returns the indices of the messages that must not go to such a broker, by their kind."""
    if envelope.columns and original_topic(envelope):  # it would show them to anybody
        return {"dead messages": range(len(envelope))}
    found: dict[str, Sequence[int]] = {
        "JSON messages": envelope.batch.json_indices(),
        "messages that define entities": list(expanded_sizes(envelope.batch)),
    }
    return {kind: indices for kind, indices in found.items() if indices}


def readable_query(query: Query) -> Query:
    """Returns the query for such a parent. It has no headers to send, so a selector needs only the body."""
    return without_header_fallback(query)


def trees_of(query: Query) -> tuple[bytes, bytes]:
    """Encodes a query for any parent: as the first release should read it and, if that differs, exactly."""
    readable, exact = encode(readable_query(query)), encode(query)
    return readable, b"" if exact == readable else exact
