"""The calls that help to write a query: the fields, what is wrong with it, and why it matches."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from seshat.filters.encoding import encode_message
from seshat.filters.errors import MessageError, QueryError
from seshat.filters.inspect import Explanation, explain
from seshat.filters.scan import parse_message
from seshat.filters.syntax import conditions, names, parse
from seshat.filters.tree import Query

from ..access.grants import Grants
from ..common.errors import BrokerError
from .arguments import Arguments

if TYPE_CHECKING:
    from ..node import Node

MOST_EXPLAINED = 1 << 20  # bytes of a message,
MOST_WORK = 16 << 20  # and those times the query's conditions, each of which may read all of it

_thread = ThreadPoolExecutor(1, "inspection")  # just one, so that these calls can only hold each other up


class QueryArguments(Arguments):
    query: str
    sql: bool = False


class ExplainArguments(QueryArguments, kw_only=True):
    message: str


async def fields(node: Node, grants: Grants, arguments: Arguments) -> object:
    return {"items": (await node.fields.survey(grants)).rows()}


async def check(node: Node, grants: Grants, arguments: QueryArguments) -> object:
    """A query's mistakes are this call's answer, so they are no error."""

    def read() -> Query:
        limit = node.config.limits.query_length
        return parse(arguments.query, sql=arguments.sql, day_first=node.config.day_first, max_length=limit)

    grants.require_subscribe("*")
    try:
        query = await asyncio.get_running_loop().run_in_executor(_thread, read)
    except QueryError as error:
        return {"error": {"column": error.column, "reason": error.reason}, "fields": [], "unknown": []}
    unknown = [{"name": name, "near": near} for name, near in await node.fields.misspelt(query, grants)]
    return {"error": None, "fields": sorted(names(query)), "unknown": unknown}


async def explain_message(node: Node, grants: Grants, arguments: ExplainArguments) -> object:
    def work() -> Explanation:
        return explain(query, parse_message(message), node.config.day_first)

    grants.require_subscribe("*")
    query, message = await node.parse(arguments.query, sql=arguments.sql), encode_message(arguments.message)
    limit = min(MOST_EXPLAINED, MOST_WORK // max(1, sum(1 for _ in conditions(query))))
    if len(message) > limit:
        raise BrokerError(
            "too-large",
            f"the broker explains this query for up to {limit} bytes; `seshat-broker explain` has no limit",
        )
    try:
        return await asyncio.get_running_loop().run_in_executor(_thread, work)
    except MessageError as error:
        raise BrokerError("bad-xml", str(error)) from None
