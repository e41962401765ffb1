"""A counted set of interests, and which of them a parent must know.

The interests form a tree in which each is covered by the one above it, and those at the top are registered.
Only a proof puts one below another and no move makes a cycle, so whatever the indexes miss, nothing is lost.

Each interest goes below the narrowest cover that there is, registered or not. So when one leaves, only those
directly below it need a new cover, and a chain of thresholds gives up one link at a time.

A wide interest that comes or goes may move thousands of others, which can be done in slices. Between two
slices the parent may know more than it needs: one that is leaving stays registered while any is below it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import count, islice

from msgspec import Struct

from seshat.filters.operators.features import Features
from seshat.filters.syntax import encode
from seshat.filters.tree import Condition, Literal, LiteralKind

from .features import features, subset_features
from .indexes import NarrowerIndex, WiderIndex
from .rules import EVERYTHING, Interest, common, narrowed, normal_covers, normal_interest

FEW = 8  # covered nodes that need no index, and that are cheap to move
MAX_MISSES = 32  # false candidates in a row, after which a search gives up
MAX_CYCLE_STEPS = 32  # spent on showing that a move makes no cycle, if there is a safe cover to use instead
MAX_QUERY_SIZE = 32 << 10  # bytes of encoded query; reasoning about more would delay the broker's clients


class Change(Struct, frozen=True):
    """What to tell the parent. Registering comes first, so that no message is lost in between."""

    register: Sequence[Interest] = ()
    withdraw: Sequence[Interest] = ()


class Cover:
    """A multiset of interests. Iteration and `len` give the registered ones, which no other covers.

    With `max_moves`, a call moves only so many interests, and leaves the rest to calls of `tidy`.
    """

    def __init__(self, max_moves: int | None = None) -> None:
        self._max_moves = max_moves
        self._untidy: dict[Interest, CoverNode] = {}  # registered nodes that are leaving, or may cover others
        self._numbers = count(1)
        self._top = CoverNode(0, EVERYTHING)
        self._by_interest: dict[Interest, CoverNode] = {}
        self._by_number: dict[int, CoverNode] = {}
        self._wider = WiderIndex()

    def __iter__(self) -> Iterator[Interest]:
        return (node.interest for node in self._top.covered.values())

    def __len__(self) -> int:
        return len(self._top.covered)

    def add(self, interest: Interest) -> Change:
        if node := self._by_interest.get(interest):
            node.count += 1
            return Change()
        if leaving := self._untidy.get(interest):
            leaving.count = 1
            self._remember(leaving)
            return Change()
        node = CoverNode(next(self._numbers), interest)
        given = self._features(node.form)
        cover = self._find_cover(node, given)
        wanted = self._remember(node)
        if cover is None:
            hidden = self._insert(node, self._top, wanted, given)
            return Change([interest], [each.interest for each in hidden])
        if len(cover.covered) > FEW and normal_covers(node.form, cover.covered_as_one()):
            cover.move_covered_to(node)
        self._insert(node, cover, wanted, given)
        return Change()

    def remove(self, interest: Interest) -> Change:
        """Takes back one `add`, or raises KeyError."""
        node = self._by_interest[interest]
        node.count -= 1
        if node.count:
            return Change()
        del self._by_interest[interest], self._by_number[node.number]
        self._wider.remove(node.number, subset_features(node.form))
        if node.covered_by is self._top:
            return self._uncover(node)
        if len(node.covered) <= FEW:
            self._take_out(node)
        return Change()

    @property
    def is_tidy(self) -> bool:
        return not self._untidy

    def tidy(self) -> Change:
        """Does the next slice of the moves that `add` and `remove` have left."""
        if not self._untidy:
            return Change()
        _, node = self._untidy.popitem()
        if not node.count:
            return self._uncover(node)
        node.detach()
        hidden = self._insert(node, self._top, subset_features(node.form), self._features(node.form))
        return Change((), [each.interest for each in hidden])

    def covering(self, interest: Interest) -> Interest | None:
        """Returns another interest in the set that covers this one, or None if this one is registered."""
        node = self._by_interest.get(interest) or CoverNode(0, interest)
        start = node.covered_by or self._find_cover(node, self._features(node.form)) or self._top
        cover = next(above for above in start.upward() if above.count)
        return None if cover is self._top else cover.interest

    def _remember(self, node: CoverNode) -> list[Features]:
        self._by_interest[node.interest] = self._by_number[node.number] = node
        self._wider.add(node.number, wanted := subset_features(node.form))
        return wanted

    def _uncover(self, leaving: CoverNode) -> Change:
        """Finds new covers for what is below a registered node, and withdraws that once nothing is."""
        register: dict[int, Interest] = {}
        withdraw: list[Interest] = []
        self._untidy.pop(leaving.interest, None)
        leaving.detach()
        if self._move_together(leaving):
            return Change((), [leaving.interest])
        orphans = leaving.release(self._max_moves)
        for orphan in orphans:
            if not orphan.count:
                if not self._move_together(orphan):
                    orphans += orphan.release(self._max_moves)
                    if orphan.covered:
                        self._attach(orphan, leaving)
                continue
            given, wanted = self._features(orphan.form), subset_features(orphan.form)
            if cover := self._find_cover(orphan, given):
                self._insert(orphan, cover, wanted, given)
            else:
                register[orphan.number] = orphan.interest
                hidden = self._insert(orphan, self._top, wanted, given)
                withdraw += [node.interest for node in hidden if not register.pop(node.number, None)]
        if not leaving.covered:
            return Change(list(register.values()), [leaving.interest, *withdraw])
        self._attach(leaving, self._top)
        self._untidy[leaving.interest] = leaving
        return Change(list(register.values()), withdraw)

    def _move_together(self, vacant: CoverNode) -> bool:
        """Moves a vacant node with all that is below it to one new cover, if there is one."""
        if len(vacant.covered) <= FEW:
            return False
        form, vacant.form = vacant.form, vacant.covered_as_one()
        if cover := self._find_cover(vacant, self._features(vacant.form)):
            self._attach(vacant, cover)
        else:
            vacant.form = form
        return cover is not None

    def _take_out(self, hidden: CoverNode) -> None:
        cover = hidden.covered_by
        assert cover
        for orphan in hidden.dissolve():
            given = self._features(orphan.form)
            self._attach(orphan, self._find_cover(orphan, given, safe=cover) or cover, given)
        # A vacant node stays only while it holds others together.
        while (
            not cover.count
            and len(cover.covered) < 2
            and (above := cover.covered_by)
            and above is not self._top
        ):
            for orphan in cover.dissolve():
                self._attach(orphan, above)
            cover = above

    def _find_cover(
        self, node: CoverNode, given: Features, safe: CoverNode | None = None
    ) -> CoverNode | None:
        """Returns the narrowest cover that can be found by the node's features. `safe` is known to be one."""
        best = safe
        for bucket in self._wider.search(given):
            for number in islice(bucket, MAX_MISSES):
                other = self._by_number[number]
                if other is node or not normal_covers(other.form, node.form):
                    continue
                wider = best is not None and normal_covers(other.form, best.form)
                if not wider and node.may_go_below(other, MAX_CYCLE_STEPS if safe else None):
                    best = other
                if best:  # the rest of the bucket is no narrower
                    break
        return best

    def _insert(
        self, node: CoverNode, cover: CoverNode, wanted: list[Features], given: Features
    ) -> list[CoverNode]:
        """Puts the node below its cover. Its new siblings that it covers move below it, and are returned.

        `wanted` is the result of `subset_features` for the node, and `given` that of `features`.
        """
        # Below the top this only tidies up, which must not take long.
        most = self._max_moves if cover is self._top else FEW
        taken = cover.find_covered(node.form, wanted, most)
        if cover is self._top and len(taken) == most:
            self._untidy[node.interest] = node
        for sibling in taken:
            if cover is self._top:
                self._untidy.pop(sibling.interest, None)
            sibling.detach()
            self._attach(sibling, node)
        self._attach(node, cover, given)
        return taken

    def _attach(self, node: CoverNode, cover: CoverNode, given: Features | None = None) -> None:
        """Puts a node directly below its cover. `given` are the node's features, if they are at hand."""
        node.covered_by, cover.covered[node.number] = cover, node
        if cover.index is not None:
            self._index_below(cover, node, given or self._features(node.form))
        elif len(cover.covered) > FEW:
            cover.index, cover.common = NarrowerIndex(), node.form
            for each in cover.covered.values():
                self._index_below(cover, each, self._features(each.form))

    def _index_below(self, cover: CoverNode, node: CoverNode, given: Features) -> None:
        assert cover.index is not None
        cover.index.add(node.number, given)
        if cover is not self._top:  # what is below that is never moved as one
            cover.common = common(cover.common, node.form)

    def _features(self, form: Interest) -> Features:
        return features(form, self._wider.frequency)


class CoverNode:
    """An interest in the tree. It covers the nodes in `covered`, and so all that is below them.

    With a count of 0 it is vacant: nobody wants it, but it lets the many nodes below it be moved as one.
    """

    __slots__ = ("common", "count", "covered", "covered_by", "form", "index", "interest", "number")

    def __init__(self, number: int, interest: Interest) -> None:
        self.number = number
        self.interest = interest
        self.form = _form(interest)
        self.count = 1
        self.covered_by: CoverNode | None = None
        self._clear()

    def _clear(self) -> None:
        self.covered: dict[int, CoverNode] = {}
        self.index: NarrowerIndex | None = None
        self.common = EVERYTHING  # covers every node in `covered`

    def detach(self) -> None:
        if cover := self.covered_by:
            self.covered_by = None
            del cover.covered[self.number]
            if not cover.covered:
                cover._clear()
            elif cover.index is not None:
                cover.index.remove(self.number)

    def dissolve(self) -> list[CoverNode]:
        """Leaves the tree, and returns the nodes that were directly below it."""
        self.detach()
        return self.release(None)

    def release(self, most: int | None) -> list[CoverNode]:
        """Detaches up to so many of the nodes that are directly below this one, and returns them."""
        orphans = list(islice(self.covered.values(), most))
        if len(orphans) < len(self.covered):
            for orphan in orphans:
                orphan.detach()
            return orphans
        for orphan in orphans:
            orphan.covered_by = None
        self._clear()
        return orphans

    def covered_as_one(self) -> Interest:
        """Returns a normal interest that covers all the nodes below, without looking at each."""
        return narrowed(self.form, self.common)

    def move_covered_to(self, other: CoverNode) -> None:
        """Moves all the nodes below this one to another, which has none of its own yet."""
        other.covered, other.index, other.common = self.covered, self.index, self.common
        for node in self.covered.values():
            node.covered_by = other
        self._clear()

    def find_covered(self, form: Interest, wanted: list[Features], most: int | None) -> list[CoverNode]:
        """Returns up to so many of the nodes directly below this one that `form` covers."""
        found: list[CoverNode] = []
        verdicts: dict[int, bool] = {}
        index = self.index
        for candidates in [self.covered] if index is None else [index.search(way) for way in wanted]:
            misses = 0
            for number in candidates:
                if number not in verdicts:
                    verdicts[number] = normal_covers(form, self.covered[number].form)
                    if verdicts[number]:
                        found.append(self.covered[number])
                    if len(found) == most:
                        return found
                misses = 0 if verdicts[number] else misses + 1
                if misses == MAX_MISSES:
                    break
        return found

    def may_go_below(self, other: CoverNode, max_steps: int | None) -> bool:
        """Says whether `other` is surely not below this node, as it can be when the two cover each other.

        The way up from there to here would be no longer than the list of all that is below here.
        """
        if not self.covered:
            return other is not self
        for steps, (above, _) in enumerate(zip(other.upward(), self._downward(), strict=False)):
            if above is self or steps == max_steps:
                return False
        return True

    def upward(self) -> Iterator[CoverNode]:
        node: CoverNode | None = self
        while node:
            yield node
            node = node.covered_by

    def _downward(self) -> Iterator[CoverNode]:
        levels = [iter([self])]
        while levels:
            if node := next(levels[-1], None):
                yield node
                levels.append(iter(node.covered.values()))
            else:
                levels.pop()


def _form(interest: Interest) -> Interest:
    """Returns the normal form. A huge query becomes a condition on its hash, which only `*` covers."""
    encoded = encode(interest.query)
    if len(encoded) <= MAX_QUERY_SIZE:
        return normal_interest(interest)
    return Interest(interest.topics, Condition("", Literal(LiteralKind.TEXT, sha256(encoded).hexdigest())))
