# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The tree in which queries are filed, changed one route at a time.

Levels alternate. A node holds queries, and has a branch for each name and lookup that a route goes on by, such as
"Symbol is equal to". A branch has a node for each key, found by its label (a hash), or for each range, found in a
sorted set. Keys that share a label share a node, which can only add candidates.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from ..support.bits cimport hash_bytes, hash_pair
from ..support.boxes cimport Box
from ..support.hash_table cimport SEED, discard, free_table, make_room, put
from ..support.memory cimport give_back, reserve, reserve_items, take
from ..support.timer cimport IN_LOOKUP
from ..values.quantity cimport Quantity, from_python, rank
from ..verification.arithmetic cimport Estimate, estimate
from ..verification.checks cimport CompiledCheck
from .labels cimport MAX_NAME, MAX_PATH, PAIR, PATHS, PATTERN, PLACES, PRESENT, RANGE, VARIANTS
from .ranges cimport find_range, insert_range, order_on_map, remove_range

from ....tree import Arithmetic
from ...pattern_sets import PatternSets


cdef class Tree:
    def __cinit__(self, dict numbers not None, CheckStore checks not None):
        """`numbers` has each name that a filed query uses, and `checks` has its paths and formulas."""
        self.numbers, self.checks, self.patterns = numbers, checks, PatternSets()
        self.index.patterns = <PyObject*>self.patterns.by_name

    def __dealloc__(self):
        free(self.index.nodes.items)
        free(self.index.ranges.items)
        free(self.index.entries.items)
        free(self.index.queries)
        free_table(&self.index.edges)
        free_table(&self.index.uses)

    def __len__(self):
        """Counts everything that the tree holds, which is 0 after the last removal."""
        cdef KeyTree* index = &self.index
        return (
            index.nodes.count + index.ranges.count + index.entries.count
            + index.edges.count + index.uses.count + index.code_count + len(self.patterns)
        )

    def uses(self, key):
        cdef int lookup = key.lookup
        cdef KeyRange bounds
        if lookup == RANGE:
            bounds = range_of(key)
            return get(&self.index.uses, range_key(&bounds))
        if lookup == PRESENT or key.name not in self.numbers:
            return 0
        return get(&self.index.uses, pair(self.branch_label(key), label_of(key.payload, lookup)))

    def file(self, uint32_t query, uint32_t partition, CompiledCheck check not None, list routes not None):
        """Files a query at the end of each route. The caller keeps `check` in the store."""
        cdef KeyTree* index = &self.index
        cdef uint32_t node
        cdef list patterns = []
        # All allocation comes first, so that a failure leaves the tree as it was.
        cdef size_t steps = sum(map(len, routes))
        reserve(&index.queries, &index.query_capacity, query + 1, sizeof(Filed))
        reserve_items(&index.nodes, 3 * steps + 2, sizeof(TreeNode))
        reserve_items(&index.ranges, steps, sizeof(KeyRange))
        reserve_items(&index.entries, len(routes), sizeof(QueryEntry))
        make_room(&index.edges, 2 * steps + 2)
        make_room(&index.uses, steps)
        index.queries[query] = Filed(&check.check, 0)
        for route in routes:
            if not index.nodes.count:
                node_at(index, take(&index.nodes, sizeof(TreeNode))).children = PARTITIONS
            node = descend(index, TOP, partition, BRANCHES)
            for key in route:
                node = self.follow(node, key)
                if <int>key.lookup == PATTERN:
                    patterns.append((self.numbers[key.name], key.payload))
            add_entry(index, node, query)
        if patterns:
            self.patterns.add(query, patterns)

    def unfile(self, uint32_t query):
        cdef KeyTree* index = &self.index
        cdef QueryEntry entry
        self.patterns.remove(query)
        while index.queries[query].entries:
            entry = entry_at(index, index.queries[query].entries)[0]
            remove_entry(index, index.queries[query].entries)
            index.queries[query].entries = entry.other
            prune(index, entry.node)

    cdef uint32_t branch_label(self, key) except? 0:
        return <uint32_t>self.numbers[key.name] * CODES + <int>key.lookup * VARIANTS + <int>key.variant

    cdef uint32_t follow(self, uint32_t node, key) except 0:
        """Returns the node that the key leads to from this one, and creates it if need be."""
        cdef KeyTree* index = &self.index
        cdef uint32_t label = self.branch_label(key), hashed
        cdef int lookup = key.lookup
        if <size_t>self.numbers[key.name] >= MAX_NAME:
            return node
        if lookup == PRESENT:
            return descend(index, node, label, BRANCHES)
        if lookup == RANGE:
            return self.follow_range(node, key, label)
        hashed = label_of(key.payload, lookup)
        count_use(index, pair(label, hashed), 1)
        return descend(index, descend(index, node, label, KEYS), hashed, BRANCHES)

    cdef uint32_t follow_range(self, uint32_t node, key, uint32_t label) except 0:
        cdef KeyTree* index = &self.index
        if key.field is None:
            return descend_range(index, descend(index, node, label, RANGES), range_of(key))
        cdef const Check* subject = self.checks.subject(key.field)
        if subject.number >= MAX_PATH:
            return node
        node = descend(index, node, label - label % CODES + PATHS * VARIANTS, PATH_BRANCHES)
        node = descend(index, node, subject.number * VARIANTS + label % VARIANTS, RANGES)
        node_at(index, node).subject = subject
        return descend_range(index, node, range_of(key))


cdef uint32_t handle_of(const KeyTree* index, uint32_t account) noexcept:
    """Returns the query that pays for one of a timer's accounts. For a branch, it is one that is filed below it."""
    if not account & IN_LOOKUP:
        return account
    cdef const TreeNode* node = node_at(index, account - IN_LOOKUP)
    while not node.entries:
        node = node_at(index, range_at(index, node.first).node if node.children == RANGES else node.first)
    return entry_at(index, node.entries).query


cdef uint32_t label_of(payload, int lookup) except? 0:
    if lookup == PAIR:
        word, _, following = payload.partition(b"\0")
        return hash_pair(label_of(word, 0), label_of(following, 0), SEED)
    if isinstance(payload, bytes):
        return hash_bytes(<bytes>payload, len(payload), SEED)
    cdef Quantity quantity = from_python(payload)
    return hash_pair(quantity.major, quantity.minor, SEED)


cdef KeyRange range_of(key) except *:
    cdef KeyRange wanted
    cdef Box* box = &wanted.box
    cdef bint computed = type(key.field) is Arithmetic
    memset(&wanted, 0, sizeof(KeyRange))
    if <int>key.variant == PLACES:
        box.low, box.high, box.west, box.east = key.payload
        wanted.order = order_on_map(box)
    else:
        box.low, box.high = bound(key.low, -1, computed), bound(key.high, 1, computed)
    return wanted


cdef double bound(quantity, int side, bint computed) except? -1:
    """Returns an end of a range: a rank, or for a formula, a number that errs to that side."""
    if quantity is None:
        return side * INFINITY
    cdef Quantity converted = from_python(quantity)
    if not computed:
        return rank(&converted)
    cdef Estimate number = estimate(&converted)
    return number.value + side * number.error


cdef uint64_t range_key(const KeyRange* bounds) noexcept:
    return pair(RANGE * VARIANTS, hash_bytes(<unsigned char*>&bounds.box, sizeof(Box), SEED))


cdef int count_use(KeyTree* index, uint64_t key, int change) except -1:
    cdef uint32_t uses = get(&index.uses, key) + change
    if uses:
        return put(&index.uses, key, uses)
    discard(&index.uses, key)
    return 0


cdef void count_branch(KeyTree* index, uint32_t label, int change) noexcept:
    cdef int code = label % CODES
    index.branches[code] += change
    if index.branches[code] == (change > 0):
        index.code_count = 0
        for code in range(CODES):
            if index.branches[code]:
                index.codes[index.code_count] = code
                index.code_count += 1


cdef uint32_t descend(KeyTree* index, uint32_t parent, uint32_t label, Children children) except 0:
    cdef uint32_t child = child_of(index, parent, label)
    if child:
        return child
    cdef TreeNode* above = node_at(index, parent)
    child = take(&index.nodes, sizeof(TreeNode))
    node_at(index, child)[0] = TreeNode(label, parent, 0, above.first, 0, 0, 0, children, NULL)
    if above.count == 1:
        put(&index.edges, pair(parent, node_at(index, above.first).label), above.first)
    if above.count:
        put(&index.edges, pair(parent, label), child)
        node_at(index, above.first).previous = child
    if above.children == BRANCHES:
        count_branch(index, label, 1)
    above.first = child
    above.count += 1
    return child


cdef uint32_t descend_range(KeyTree* index, uint32_t branch, KeyRange wanted) except 0:
    cdef TreeNode* above = node_at(index, branch)
    cdef uint32_t found = find_range(range_at(index, 0), above.first, &wanted), child
    count_use(index, range_key(&wanted), 1)
    if found:
        return range_at(index, found).node
    found, child = take(&index.ranges, sizeof(KeyRange)), take(&index.nodes, sizeof(TreeNode))
    node_at(index, child)[0] = TreeNode(found, branch, 0, 0, 0, 0, 0, BRANCHES, NULL)
    wanted.node = child
    range_at(index, found)[0] = wanted
    above.first = insert_range(range_at(index, 0), above.first, found)
    above.count += 1
    return child


cdef void add_entry(KeyTree* index, uint32_t node, uint32_t query) noexcept:
    cdef uint32_t entry = take(&index.entries, sizeof(QueryEntry)), following = node_at(index, node).entries
    entry_at(index, entry)[0] = QueryEntry(query, node, following, 0, index.queries[query].entries)
    if following:
        entry_at(index, following).previous = entry
    node_at(index, node).entries = index.queries[query].entries = entry


cdef void remove_entry(KeyTree* index, uint32_t number) noexcept:
    cdef QueryEntry* entry = entry_at(index, number)
    if entry.previous:
        entry_at(index, entry.previous).next = entry.next
    else:
        node_at(index, entry.node).entries = entry.next
    if entry.next:
        entry_at(index, entry.next).previous = entry.previous
    give_back(&index.entries, number, sizeof(QueryEntry))


cdef int prune(KeyTree* index, uint32_t number) except -1:
    """Climbs a route that is no longer taken, and removes the nodes that lead nowhere."""
    cdef TreeNode node
    cdef TreeNode* above
    while number:
        node = node_at(index, number)[0]
        above = node_at(index, node.parent)
        if node.parent and above.children == KEYS:
            count_use(index, pair(above.label, node.label), -1)
        elif node.parent and above.children == RANGES:
            count_use(index, range_key(range_at(index, node.label)), -1)
        if node.count == 0 and node.entries == 0:
            if node.parent:
                detach(index, &node)
            give_back(&index.nodes, number, sizeof(TreeNode))
        number = node.parent
    return 0


cdef void detach(KeyTree* index, const TreeNode* node) noexcept:
    cdef TreeNode* above = node_at(index, node.parent)
    above.count -= 1
    if above.children == RANGES:
        above.first = remove_range(range_at(index, 0), above.first, node.label)
        give_back(&index.ranges, node.label, sizeof(KeyRange))
        return
    if node.previous:
        node_at(index, node.previous).next = node.next
    else:
        above.first = node.next
    if node.next:
        node_at(index, node.next).previous = node.previous
    discard(&index.edges, pair(node.parent, node.label))
    if above.count == 1:
        discard(&index.edges, pair(node.parent, node_at(index, above.first).label))
    if above.children == BRANCHES:
        count_branch(index, node.label, -1)
