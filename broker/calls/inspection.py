"""The calls that help to write a query: the fields, what is wrong with it, and why it matches."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import msgspec

from seshat.filters.encoding import encode_message
from seshat.filters.errors import JsonError, MessageError, QueryError
from seshat.filters.inspect import Explanation, explain
from seshat.filters.operators.intersects import places_in
from seshat.filters.places import to_geojson
from seshat.filters.scan import parse_message
from seshat.filters.tree import conditions, names

from ..access.grants import Grants
from ..common.errors import BrokerError
from ..session import QueryParser
from ..session.fields import Fields
from ..session.requests import parse_topics
from .calls import Arguments, call

MAX_EXPLAINED = 1 << 20  # the largest message that is explained, in bytes
MAX_WORK = 16 << 20  # the limit on that size times the number of conditions, as each may read all of it

_thread = ThreadPoolExecutor(1, "inspection")  # just one, so that these calls can delay only each other


class QueryArguments(Arguments):
    """The arguments that give a query."""

    query: str
    sql: bool = False


class CheckArguments(QueryArguments):
    """The arguments of `check`."""

    topic: str = "*"


class ExplainArguments(QueryArguments, kw_only=True):
    """The arguments of `explain`."""

    message: str
    headers: dict[str, str] = msgspec.field(default_factory=dict)


@dataclass
class InspectionCalls:
    """The calls `fields`, `check` and `explain`."""

    fields: Fields
    parser: QueryParser

    @call("fields")
    async def list_fields(self, grants: Grants, arguments: Arguments) -> object:
        return {"items": (await self.fields.survey(grants)).rows()}

    @call("check", CheckArguments)
    async def check(self, grants: Grants, arguments: CheckArguments) -> object:
        """Checks a query. A mistake in it is part of the answer, and does not make the call fail."""
        grants.require_subscribe("*")
        read = partial(self.parser.parse_now, arguments.query, sql=arguments.sql)
        try:
            query = await asyncio.get_running_loop().run_in_executor(_thread, read)
        except QueryError as error:
            mistake = {"column": error.column, "reason": error.reason}
            return {"error": mistake, "fields": [], "unknown": [], "areas": []}
        misspelt = await self.fields.misspelt(query, parse_topics(arguments.topic, "topic"), grants)
        unknown = [{"name": name, "near": near} for name, near in misspelt]
        areas = [to_geojson(place) for place in places_in(query)]
        return {"error": None, "fields": sorted(names(query)), "unknown": unknown, "areas": areas}

    @call("explain", ExplainArguments)
    async def explain_message(self, grants: Grants, arguments: ExplainArguments) -> object:
        def work() -> Explanation:
            return explain(query, parse_message(message), self.parser.day_first, arguments.headers)

        grants.require_subscribe("*")
        query = await self.parser.parse(arguments.query, sql=arguments.sql)
        message = encode_message(arguments.message)
        limit = min(MAX_EXPLAINED, MAX_WORK // max(1, len(conditions(query))))
        if len(message) + len(msgspec.json.encode(arguments.headers)) - 2 > limit:
            raise BrokerError(
                "too-large",
                f"the broker explains this query for up to {limit} bytes; "
                "`seshat-broker explain` has no limit",
            )
        try:
            return await asyncio.get_running_loop().run_in_executor(_thread, work)
        except JsonError as error:
            raise BrokerError("bad-json", str(error)) from None
        except MessageError as error:
            raise BrokerError("bad-xml", str(error)) from None
