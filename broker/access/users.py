"""The configured users: their tokens, and the one `Grants` of each."""

import asyncio
import hashlib
import hmac
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from seshat.filters.syntax import parse
from seshat.filters.tree import ALWAYS

from ..common.errors import BrokerError, as_config_error
from ..common.logger import Throttle
from ..config import Config, User
from .grants import UNLIMITED, Grants
from .secrets import secret, tokens_in

FAILURE_DELAY = 0.5


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="surrogateescape")).digest()


class Account(NamedTuple):
    """A user, with the digests of the tokens that sign it in. One that is not configured has none."""

    grants: Grants
    digests: frozenset[bytes] = frozenset()


class Login(NamedTuple):
    """A connection's user, and the digest of the token that it gave. A feed's clients give none."""

    grants: Grants
    digest: bytes = b""


@dataclass
class UserChanges:
    """What a reload has changed for those who are connected."""

    removed: set[Grants] = field(default_factory=set)
    revoked: set[Login] = field(default_factory=set)
    restricted: set[Grants] = field(default_factory=set)  # these have another restriction now

    def ends(self, login: Login) -> bool:
        """Returns whether a connection that signed in like this must be closed."""
        return login.grants in self.removed or login in self.revoked


class Users:
    """Signs users in, and keeps each user's `Grants` up to date through reloads."""

    def __init__(self, config: Config, throttle: Throttle) -> None:
        self._throttle = throttle
        self._accounts = _accounts(config)

    def __contains__(self, user: str) -> bool:
        return user in self._accounts and bool(self._accounts[user].digests)

    @property
    def anonymous(self) -> Grants:
        """The grants of a connection that has not signed in: all of them, unless there are users."""
        return self.grants_of("")

    def grants_of(self, user: str) -> Grants:
        """Returns a user's grants, for work that runs while they are offline. An unknown user has none."""
        return self._accounts.setdefault(user, Account(Grants(user))).grants

    async def sign_in(self, user: str, token: str, peer: str) -> Login:
        """Checks a token. Without users, any name is accepted, as many clients send one by default."""
        if self.anonymous.signed_in:
            return Login(self.anonymous)
        account, shown = self._accounts.get(user), digest(token)
        if account and any(hmac.compare_digest(shown, known) for known in account.digests):
            return Login(account.grants, shown)
        # A name that is not known may be a token that was typed by mistake.
        self._throttle.warning("a sign-in failed", user=user if account else "(unknown)", peer=peer)
        await asyncio.sleep(FAILURE_DELAY)
        raise BrokerError("denied", "the user or the token is wrong")

    def prepare(self, config: Config) -> Callable[[], UserChanges]:
        """Reads the users of a new configuration, and returns what applies them. Raises ConfigError."""
        return partial(self._replace, _accounts(config))

    def _replace(self, fresh: dict[str, Account]) -> UserChanges:
        changes = UserChanges()
        for user, (grants, digests) in self._accounts.items():
            new = fresh.get(user) or Account(Grants(user))
            if user not in fresh or (grants.signed_in and not new.grants.signed_in):
                changes.removed.add(grants)
            changes.revoked.update(Login(grants, gone) for gone in digests - new.digests)
            if new.grants.restrict != grants.restrict:
                changes.restricted.add(grants)
            vars(grants).update(vars(new.grants))
            fresh[user] = Account(grants, new.digests)
        self._accounts = fresh
        return changes


def _accounts(config: Config) -> dict[str, Account]:
    accounts = {name: _account(name, user, config) for name, user in config.users.items()}
    return accounts | {"": Account(Grants() if accounts else replace(UNLIMITED))}


def _account(name: str, user: User, config: Config) -> Account:
    with as_config_error(f"users.{name}.restrict: "):
        restrict = ALWAYS if user.restrict is None else parse(user.restrict, day_first=config.day_first)
    tokens = [secret(f"users.{name}.token_env", variable) for variable in user.token_env if variable]
    tokens += [token for file in user.token_file for token in tokens_in(f"users.{name}.token_file", file)]
    digests = {*map(digest, tokens), *map(bytes.fromhex, filter(None, user.token_sha256))}
    grants = Grants(name, user.publish, user.subscribe, restrict, user.link, user.admin, user.restrict)
    return Account(grants, frozenset(digests))
