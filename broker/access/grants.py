"""A user's permissions, which every protocol checks here."""

from dataclasses import dataclass

from seshat.filters.tree import ALWAYS, Query, all_of
from seshat.overlay.interest import Interest
from seshat.overlay.topics import globs_overlap, topic_matches

from ..common.errors import BrokerError


@dataclass(eq=False)
class Grants:
    """One user's permissions. Everything that acts for the user shares this object, and so sees a reload."""

    user: str = ""  # empty for whoever has not signed in
    publish: tuple[str, ...] = ()
    subscribe: tuple[str, ...] = ()
    restrict: Query = ALWAYS
    link: bool = False
    admin: bool = False
    restrict_text: str | None = None  # as the configuration has it

    @property
    def signed_in(self) -> bool:
        """Whether the client has signed in. Where there are no users, everybody has."""
        return bool(self.user) or self.admin

    def may_publish(self, topic: str) -> bool:
        return "*" in self.publish or _any_matches(self.publish, topic)

    def may_receive(self, topic: str) -> bool:
        return "*" in self.subscribe or _any_matches(self.subscribe, topic)

    def narrow(self, interest: Interest) -> Interest:
        """Adds the user's `restrict` to an interest."""
        if self.restrict == ALWAYS:
            return interest
        return Interest(interest.topics, all_of([interest.query, self.restrict]), interest.changes)

    def require_user(self) -> None:
        if not self.signed_in:
            raise BrokerError("denied", "this broker has users; sign in first")

    def require_publish(self, topic: str) -> None:
        self._require(self.may_publish(topic), f"publish to {topic}")

    def require_subscribe(self, topics: str) -> None:
        """Requires some topic of each glob to be granted. The router leaves the others out."""
        if self.signed_in and "*" in self.subscribe:
            return
        for wanted in topics.split(","):
            allowed = any(globs_overlap(glob, wanted) for glob in self.subscribe)
            self._require(allowed, "subscribe" if wanted == "*" else f"subscribe to {wanted}")

    def require_link(self) -> None:
        self._require(self.link, "link as a child broker")

    def require_admin(self) -> None:
        self._require(self.admin, "do this without the admin grant")

    def require_access_to(self, owner: str) -> None:
        """Requires the right to see or change a user's durable names, saved queries and matches."""
        self._require(
            self.admin or owner == self.user, "see or change what another user owns without the admin grant"
        )

    def owner_to_list(self, asked: str | None) -> str | None:
        """Returns the user whose items a listing shows, or None for all users."""
        owner = self.user if asked is None else asked
        self.require_access_to(owner)
        return asked if self.admin else owner

    def _require(self, allowed: bool, action: str) -> None:
        self.require_user()
        if not allowed:
            raise BrokerError("denied", f"{self.user} may not {action}")


def _any_matches(globs: tuple[str, ...], topic: str) -> bool:
    return any(topic_matches(glob, topic) for glob in globs)


UNLIMITED = Grants(publish=("*",), subscribe=("*",), link=True, admin=True)
