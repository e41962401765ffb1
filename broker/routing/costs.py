"""The account of each cursor's matching time, which tells whose queries are too costly.

Every cursor earns the same allowance: a share of the clock, and a little for each message and byte that
passes. So nobody is in debt merely because the stream is fast, or because one rare message took a while.
"""

from collections import defaultdict
from math import inf

from ..common.scheduler import Scheduler
from .cursor import Cursor
from .subscription_index import SubscriptionIndex

MAX_ON_LOOP = 2 << 20  # bytes; merely listing the values of a larger message is too long a step
CLOCK_SHARE = 0.1
PER_MESSAGE = 20e-6  # seconds
PER_BYTE = 20e-9
MAX_DEBT = 0.1  # seconds beyond its allowance, from which a cursor counts as costly
MAX_OWED = 1.0  # more is forgiven, or an hour of costly queries would take nine hours to pay off
MIN_CHARGE = 20e-6  # less for each subscription is carried over, as booking it would cost too much in turn


class Costs:
    """Books the time that an index has metered to subscriptions and their cursors."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.messages = self.bytes = 0  # that have been matched
        self.seconds = 0.0  # that have been booked
        self._scheduler = scheduler

    def book(self, index: SubscriptionIndex, spent: dict[int, float], most: float = inf) -> list[Cursor]:
        """Takes the seconds out of `spent`, and returns the cursors that they leave with too much debt.

        No cursor is charged more than `most`. Those who have the same query share its cost.
        """
        charges: defaultdict[Cursor, float] = defaultdict(float)
        for handle, seconds in list(spent.items()):
            alike = index.by_handle.get(handle, ())
            if seconds >= MIN_CHARGE * len(alike):
                del spent[handle]
                for subscription in alike:
                    subscription.seconds += seconds / len(alike)
                    charges[subscription.cursor] += seconds / len(alike)
        self.seconds += sum(charges.values())
        earned = CLOCK_SHARE * self._scheduler.time() + PER_MESSAGE * self.messages + PER_BYTE * self.bytes
        for cursor, seconds in charges.items():
            owed = max(cursor.spent_up_to - earned, 0) + min(seconds, most)
            cursor.spent_up_to = earned + min(owed, MAX_OWED)
        return [cursor for cursor in charges if cursor.spent_up_to - earned > MAX_DEBT]
