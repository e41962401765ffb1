"""One client's session: signing in, publishing, subscribing, acknowledging and closing."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Protocol

from seshat.filters import headers
from seshat.filters.selection import Selection
from seshat.filters.tree import Query
from seshat.overlay.interest import Interest

from ..access.grants import Grants
from ..access.users import Login
from ..common.errors import BrokerError
from ..durable import DurableRequest
from ..groups import GroupQuery, GroupRequest, Member, WorkGroup
from ..network.output import OutputQueue
from ..publishing import Publisher
from ..routing.changes import ChangeSink
from ..routing.cursor import RoutedSubscription
from ..routing.now import NowGuard, require_times
from ..routing.requests import awaitable
from ..routing.subscriber import Subscriber
from ..routing.watch import Watch, keyed_topics
from .hints import Hint, link_denials
from .memberships import Membership, MemberSink
from .requests import SHORT_QUERY, SubscribeRequest
from .selector import SelectedChanges, Selector
from .services import Services


class SessionClient(MemberSink, Protocol):
    """The protocol's side of a session. It turns the session's events into frames."""

    protocol: str  # its name in listings
    output: OutputQueue

    def warn(self, name: str, code: str, text: str) -> None:
        """Tells the client something about a subscription that goes on."""

    def tick(self) -> None:
        """Is called once a second."""

    def stop_reading(self) -> None: ...

    def goodbye(self, code: str, text: str) -> None:
        """Tells the client why the broker is closing the connection, and closes it."""

    def abort(self) -> None:
        """Closes the connection at once."""


class Session:
    """What the broker knows of one client. Any method that serves a request may raise BrokerError."""

    def __init__(
        self,
        services: Services,
        id: int,
        client: SessionClient,
        peer: str,
        grants: Grants,
        on_disconnect: Callable[[Session], None],
    ) -> None:
        self.id = id
        self.since = time.time()
        self.client = client
        self.peer = peer
        self.grants = grants
        self.login = Login(grants)
        self.memberships: dict[str, Membership] = {}  # the subscriptions that are members of groups
        self._full = False
        self._selector: Selector | None = None  # made for the first subscription with a selection
        self._services = services
        self._on_disconnect = on_disconnect
        self._router = services.intake.router
        self._now_guard = NowGuard(self._router, self._lose)
        self._subscriber = Subscriber(self._router, client, grants, services.limits.subscriptions)

    # Signing in

    def knows_user(self, user: str) -> bool:
        return user in self._services.users

    async def sign_in(self, user: str, token: str) -> None:
        self._become(await self._services.users.sign_in(user, token, self.peer))

    def sign_out(self) -> None:
        self._become(Login(self._services.users.anonymous))

    def _become(self, login: Login) -> None:
        if login.grants is not self.grants:
            self._change_user(login.grants)
        self.login = login

    def _change_user(self, grants: Grants) -> None:
        if self.subscriptions or self.memberships:
            raise BrokerError("denied", "a connection with subscriptions cannot change its user")
        self.grants = self.publisher.grants = grants
        if not self.closed:  # otherwise all that is left is to publish what the client sent before it went
            self._subscriber.close()
            limit = self._services.limits.subscriptions
            self._subscriber = Subscriber(self._router, self._selector or self.client, grants, limit)

    def describe_broker(self) -> dict[str, object]:
        """Returns what the client may know of the broker. Positions reveal traffic, so need a sign-in."""
        log = self._router.root_status.log
        facts: dict[str, object] = {"name": self._services.broker_name, "log": log.id if log else "-"}
        if self.grants.signed_in:
            facts |= {"position": self._router.position, "message_size": self._services.limits.message_size}
        facts["header_size"] = headers.MAX_SIZE
        return facts

    # Publishing

    @cached_property
    def publisher(self) -> Publisher:
        """The publisher whose totals are those of the whole connection."""
        return self.new_publisher()

    def new_publisher(self) -> Publisher:
        warn = partial(self._services.throttle.warning, peer=self.peer)
        return Publisher(self._services.intake, self.grants, warn)

    # Subscribing

    @property
    def cursor_owner(self) -> object:
        return self._subscriber

    @property
    def subscriptions(self) -> Mapping[str, RoutedSubscription]:
        return self._subscriber.subscriptions

    def topics_by_name(self) -> list[tuple[str, str]]:
        """Returns the name and the topics of each subscription, those in groups included."""
        members = [(name, each.group.query.topics) for name, each in self.memberships.items()]
        return [(name, each.requested.topics) for name, each in self.subscriptions.items()] + members

    @property
    def position(self) -> int:
        """The position up to which every subscription has been given all its messages."""
        position = self._subscriber.position
        return self._selector.limit(position) if self._selector else position

    @property
    def is_selecting(self) -> bool:
        """Whether some deliveries are waiting for their fields to be selected."""
        return self._selector is not None and self._selector.busy and not self.closed

    async def subscribe(
        self, request: SubscribeRequest, then: Callable[[bool], None], sink: ChangeSink
    ) -> Query | None:
        """Adds a subscription and returns its query, or returns None if the session has closed meanwhile.

        `then` is called before its first message, and is told whether the root has confirmed it.
        If the request follows keys, `sink` gets the changes.
        """
        self.grants.require_subscribe(request.topics)  # first, as parsing may be costly
        selection = None if request.select is None else await self._services.parser.selection(request.select)
        watch = self._watch_for(request, selection, sink) if request.changes else None
        if self.closed:
            return None
        query = await self._services.parser.parse(request.query, sql=request.sql)
        interest = Interest(request.topics, query, watch is not None)
        if len(request.query) > SHORT_QUERY and not self.closed:
            await awaitable(partial(self._router.prepare, self.grants, interest))
        if self.closed:
            return None
        require_times(self._router.root_status, query)
        if selection or self._selector:
            then = partial(self._start_selector().begin, request.name, selection, then)
        if request.name in self.memberships:
            raise BrokerError("exists", f"there is a subscription called {request.name} already")
        self._subscriber.require_shared_start(request.durable, plain=not (request.group or watch))
        if request.group:
            await self._join(request, interest, then)
        elif request.durable:
            durable = DurableRequest(request.name, request.query, request.sql, interest, request.since, watch)
            on_loss = partial(self.client.subscription_lost, request.name)
            await self._services.durables.subscribe(self._subscriber, durable, then, on_loss)
        else:
            self._subscriber.subscribe(request.name, interest, request.since, then, watch=watch)
        if subscription := self.subscriptions.get(request.name):
            subscription.text, subscription.sql = request.query, request.sql
        self._warn_of_links(request.name, request.topics)
        if not self.closed:
            self._now_guard.watch(request.name, query)
        return query

    def _start_selector(self) -> Selector:
        if not self._selector:
            self._selector = Selector(self.client, self._router.scheduler, self._find, self._apply_full)
            self._subscriber.sink = self._selector
        return self._selector

    def _find(self, name: str) -> RoutedSubscription | Membership | None:
        return self._subscriber.subscriptions.get(name) or self.memberships.get(name)

    def _lose(self, name: str, error: BrokerError) -> None:
        if name in self.subscriptions or name in self.memberships:
            self.unsubscribe([name])
            self.client.subscription_lost(name, error.code, error.reason)

    def _watch_for(self, request: SubscribeRequest, selection: Selection | None, sink: ChangeSink) -> Watch:
        options = request.changes
        if request.group:
            raise BrokerError("syntax", "a member of a group cannot have current, gone, entering or every")
        if (options.current or options.every) and (request.since or request.durable):
            name = "current" if options.current else "every"
            raise BrokerError("syntax", f"a subscription with {name} can neither replay nor be durable")
        status = self._router.root_status
        if status.connected:  # a durable name must not be stored for nothing
            keyed_topics(status, request.topics, self.grants)
        limit = self._services.limits.pending
        if selection:
            failure = BrokerError("too-large", "the fields could not be selected")
            lose = partial(self._lose, request.name, failure)
            sink = SelectedChanges(sink, selection, self._start_selector(), lose)
        return Watch(request.name, request.topics, options, sink, self._router.scheduler, limit)

    def follow(self, name: str, interest: Interest, then: Callable[[bool], None]) -> None:
        """Adds a live subscription whose query is parsed already."""
        self._subscriber.subscribe(name, interest, None, then)
        self._warn_of_links(name, interest.topics)

    def begin(self) -> None:
        """Makes the subscriptions that follow wait for `start`, so that they can replay together."""
        self.grants.require_user()
        if not self.closed:
            self._subscriber.begin()

    def start(self) -> None:
        self.grants.require_user()
        if not self.closed:
            self._subscriber.start()

    def unsubscribe(self, names: Iterable[str]) -> None:
        for name in (names := list(names)):
            self._now_guard.forget(name)
            if self._selector:
                self._selector.forget(name)
            if membership := self.memberships.get(name):
                membership.leave()
        self._subscriber.unsubscribe([name for name in names if name in self.subscriptions])

    def set_full(self, full: bool) -> None:
        """Stops, or restarts, those deliveries that can wait in the log."""
        self._full = full
        self._apply_full()

    def _apply_full(self) -> None:
        slow_selection = self._selector is not None and self._selector.full
        self._subscriber.set_full(self._full or slow_selection, even_live=slow_selection)
        for membership in self.memberships.values():
            membership.set_full(self._full or slow_selection)

    def may_be_misspelt(self, query: Query, topics: str) -> bool:
        """Returns False if it is clear, without asking the root, that there will be no spelling hints."""
        return self._services.fields.may_be_misspelt(query, topics, self.grants)

    async def spelling_hints(self, query: Query, topics: str) -> list[Hint]:
        """Returns a warning for each field of a query, and each of its topics, that looks misspelt."""
        return await self._services.fields.hints(query, topics, self.grants)

    def link_denials(self, topics: str) -> list[Hint]:
        return list(link_denials(self._router.root_status, topics))

    def _warn_of_links(self, name: str, topics: str) -> None:
        for hint in self.link_denials(topics) if self._router.root_status.granted else ():
            self.client.warn(name, *hint)

    async def field_listing(self) -> Iterable[str]:
        return (await self._services.fields.survey(self.grants)).lines()

    # Durable subscriptions

    @property
    def can_be_durable(self) -> bool:
        return self._services.durables.available

    async def acknowledge(self, name: str, position: int) -> None:
        """Returns once it is on disk that a durable subscription is done up to that position."""
        await self._services.durables.acknowledge(self.grants, name, position)

    async def remove_durable(self, name: str) -> None:
        await self._services.durables.remove(self.grants, self.grants.user, name)

    def has_durable(self, name: str) -> bool:
        return self._services.durables.exists(self.grants.user, name)

    # Groups

    async def _join(
        self,
        request: SubscribeRequest,
        interest: Interest,
        then: Callable[[bool], None],
    ) -> None:
        groups = self._services.groups
        query = GroupQuery(request.query, request.sql, request.topics, request.select or "")
        self._subscriber.require_room(request.name, beside=len(self.memberships))
        group = groups.get_or_create(self.grants, GroupRequest(request.group, query, interest, request.since))
        membership = Membership(
            request.name, group, request.terms, self._selector or self.client, self.memberships
        )
        try:
            confirmed = await groups.settled()
        except BrokerError:
            membership.leave()
            raise
        if not membership.active:
            raise BrokerError("not-found", "the group was removed, or the connection closed")
        then(confirmed)
        membership.welcome(full=self._full)

    def group_called(self, name: str) -> WorkGroup | None:
        """Returns one of the user's groups, of which this session need not be a member."""
        self.grants.require_user()
        return self._services.groups.get(self.grants.user, name)

    def member_of(self, name: str) -> Member | None:
        membership = self.memberships.get(name)
        return membership.member if membership else None

    async def groups_stored(self) -> None:
        """Returns once all acknowledgements to groups are on disk."""
        await self._services.groups.stored()

    def leave_groups(self) -> None:
        """Leaves all groups in good order, so that no message comes nearer to being given up."""
        self.unsubscribe(self.memberships)

    def stop_answering(self) -> None:
        """Leaves all groups, because no more acknowledgements can come."""
        for membership in list(self.memberships.values()):
            membership.break_off()

    # Closing

    @property
    def closed(self) -> bool:
        return self._subscriber.closed

    def close(self) -> None:
        """Ends its subscriptions. What the client has already sent may still be published."""
        self.stop_answering()
        self._now_guard.close()
        if self._selector:
            self._selector.close()
        self._subscriber.close()

    def disconnected(self) -> None:
        self.close()
        self._on_disconnect(self)
