"""The configured users: their tokens, and the one `Grants` of each."""

import asyncio
import hashlib
import hmac
import os
from dataclasses import dataclass, replace
from typing import NamedTuple

from seshat.filters.syntax import parse
from seshat.filters.tree import ALWAYS

from ..common.errors import BrokerError, ConfigError, keyed
from ..common.logger import Throttle
from ..config import Config, User
from .grants import UNLIMITED, Grants

FAILURE_DELAY = 0.5
NO_DIGEST = bytes(32)  # matches no token


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="surrogateescape")).digest()


def secret(key: str, variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise ConfigError(f"{key}: the environment variable {variable} is not set")
    return value


class Account(NamedTuple):
    digest: bytes
    grants: Grants


@dataclass
class UserChanges:
    """The users that a reload has changed."""

    signed_out: set[Grants]  # connections that signed in as these users must be closed
    restricted: set[Grants]  # these have another restriction now


class Users:
    def __init__(self, config: Config, throttle: Throttle) -> None:
        self._throttle = throttle
        self._accounts = _accounts(config)

    def __contains__(self, user: str) -> bool:
        return user in self._accounts and self._accounts[user].digest != NO_DIGEST

    @property
    def anonymous(self) -> Grants:
        """The grants of a connection that has not signed in: all of them, unless there are users."""
        return self.grants_of("")

    def grants_of(self, user: str) -> Grants:
        """Returns a user's grants, for work that runs while they are offline. An unknown user has none."""
        return self._accounts.setdefault(user, Account(NO_DIGEST, Grants(user))).grants

    async def sign_in(self, user: str, token: str, peer: str) -> Grants:
        """Checks a token, and returns the user's grants.

        Without users, any name is accepted, as many clients send one by default.
        """
        if self.anonymous.signed_in:
            return self.anonymous
        account = self._accounts.get(user)
        if hmac.compare_digest(digest(token), account.digest if account else NO_DIGEST) and account:
            return account.grants
        # A name that is not known may be a token that was typed by mistake.
        self._throttle.warning("a sign-in failed", user=user if account else "(unknown)", peer=peer)
        await asyncio.sleep(FAILURE_DELAY)
        raise BrokerError("denied", "the user or the token is wrong")

    def reload(self, config: Config) -> UserChanges:
        """Applies the users of a new configuration, or raises ConfigError and changes nothing."""
        fresh, changes = _accounts(config), UserChanges(set(), set())
        for user, old in self._accounts.items():
            new = fresh.get(user) or Account(NO_DIGEST, Grants(user))
            if new.digest != old.digest or (old.grants.signed_in and not new.grants.signed_in):
                changes.signed_out.add(old.grants)
            if new.grants.restrict != old.grants.restrict:
                changes.restricted.add(old.grants)
            vars(old.grants).update(vars(new.grants))
            fresh[user] = Account(new.digest, old.grants)
        self._accounts = fresh
        return changes


def _accounts(config: Config) -> dict[str, Account]:
    accounts = {name: _account(name, user, config) for name, user in config.users.items()}
    return accounts | {"": Account(NO_DIGEST, Grants() if accounts else replace(UNLIMITED))}


def _account(name: str, user: User, config: Config) -> Account:
    with keyed(f"users.{name}.restrict: "):
        restrict = ALWAYS if user.restrict is None else parse(user.restrict, day_first=config.day_first)
    grants = Grants(name, user.publish, user.subscribe, restrict, user.link, user.admin)
    if user.token_env:
        return Account(digest(secret(f"users.{name}.token_env", user.token_env)), grants)
    return Account(bytes.fromhex(user.token_sha256 or ""), grants)
