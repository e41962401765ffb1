"""The table of management calls. A call is a method that is marked with `call`."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec

from ..access.grants import Grants
from ..common.errors import BrokerError

MAX_IN_PROGRESS = 32 << 20  # bytes of one user's running calls, which go on after the caller has left
CALL_COST = 16 << 10  # what each call counts towards that, besides its arguments

Handler = Callable[..., Awaitable[object]]
H = TypeVar("H", bound=Handler)

CALLS: dict[str, tuple[Handler, type["Arguments"]]] = {}


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    """The base of every call's arguments. It has none itself."""


def call(name: str, arguments: type[Arguments] = Arguments) -> Callable[[H], H]:
    """Marks a method as the call of that name. It is given the caller's grants and the decoded arguments."""

    def mark(method: H) -> H:
        CALLS[name] = method, arguments
        return method

    return mark


class Calls:
    """Runs management calls. Each provider is an object with methods that are marked with `call`."""

    def __init__(self, *providers: object) -> None:
        self._providers = {
            method: each for each in providers for method in vars(type(each)).values() if callable(method)
        }
        self._in_progress: Counter[Grants] = Counter()

    async def make(self, grants: Grants, name: str, json: str) -> object:
        """Makes a call, and returns a value that msgspec can write as JSON. Raises BrokerError."""
        grants.require_user()
        if name not in CALLS:
            raise BrokerError("not-found", f"there is no call named {name}; there are {', '.join(CALLS)}")
        if self._in_progress[grants] >= MAX_IN_PROGRESS:
            raise BrokerError("too-many", f"this user has {MAX_IN_PROGRESS >> 20} MiB of calls under way")
        handler, kind = CALLS[name]
        try:
            arguments = msgspec.json.decode(json, type=kind)
        except (ValueError, RecursionError) as error:
            raise BrokerError("syntax", f"the arguments of {name}: {error}") from None
        self._in_progress[grants] += (cost := len(json) + CALL_COST)
        try:
            return await handler(self._providers[handler], grants, arguments)
        finally:
            self._in_progress[grants] -= cost
