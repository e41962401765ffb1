# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The tree in which queries are filed, changed one route at a time.

Levels alternate. A node holds queries, and has a branch for each name and lookup that a route goes on by, such as
"Symbol is equal to". A branch has a node for each key, found by its label (a hash), or for each range, found in a
sorted set. Keys that share a label share a node, which can only add candidates.
"""

from libc.math cimport INFINITY
from libc.stdlib cimport free

from ..support.bits cimport hash_bytes, hash_pair
from ..support.hash_table cimport SEED, discard, free_table, make_room, put
from ..support.memory cimport give_back, reserve, stock, take
from ..support.timer cimport IN_LOOKUP
from ..values.quantity cimport Quantity, from_python, rank
from ..verification.checks cimport CompiledCheck, CompiledPath


cdef class Tree:
    def __cinit__(self, dict numbers not None):
        """`numbers` gives the number of each name that a filed query uses."""
        self.numbers = numbers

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
            + index.edges.count + index.uses.count + index.code_count
        )

    def uses(self, key):
        if key.lookup == RANGE:
            return get(&self.index.uses, range_key(bound(key.low, -INFINITY), bound(key.high, INFINITY)))
        if key.lookup == PRESENT or key.name not in self.numbers:
            return 0
        return get(&self.index.uses, pair(self.branch_label(key), label_of(key.payload)))

    def file(self, uint32_t query, uint32_t partition, CompiledCheck check not None, list routes not None, paths):
        """Files a query at the end of each route. The caller keeps `check` and the compiled `paths` alive."""
        cdef KeyTree* index = &self.index
        cdef uint32_t node
        # All allocation comes first, so that a failure leaves the tree as it was.
        cdef size_t steps = sum(map(len, routes))
        reserve(&index.queries, &index.query_capacity, query + 1, sizeof(Filed))
        stock(&index.nodes, 3 * steps + 2, sizeof(TreeNode))
        stock(&index.ranges, steps, sizeof(KeyRange))
        stock(&index.entries, len(routes), sizeof(QueryEntry))
        make_room(&index.edges, 2 * steps + 2)
        make_room(&index.uses, steps)
        index.queries[query] = Filed(&check.check, 0)
        for route in routes:
            if not index.nodes.count:
                node_at(index, take(&index.nodes, sizeof(TreeNode))).children = PARTITIONS
            node = descend(index, TOP, partition, BRANCHES)
            for key in route:
                node = self.follow(node, key, paths)
            add_entry(index, node, query)

    def unfile(self, uint32_t query):
        cdef KeyTree* index = &self.index
        cdef QueryEntry entry
        while index.queries[query].entries:
            entry = entry_at(index, index.queries[query].entries)[0]
            remove_entry(index, index.queries[query].entries)
            index.queries[query].entries = entry.other
            retrace(index, entry.node)

    cdef uint32_t branch_label(self, key) except? 0:
        return <uint32_t>self.numbers[key.name] * CODES + <int>key.lookup * VARIANTS + <int>key.variant

    cdef uint32_t follow(self, uint32_t node, key, paths) except 0:
        """Returns the node that the key leads to from this one, and creates it if need be."""
        cdef KeyTree* index = &self.index
        cdef uint32_t label = self.branch_label(key), hashed
        cdef CompiledPath path
        cdef int lookup = key.lookup
        if lookup == PRESENT:
            return descend(index, node, label, BRANCHES)
        if lookup != RANGE:
            hashed = label_of(key.payload)
            count_use(index, pair(label, hashed), 1)
            return descend(index, descend(index, node, label, KEYS), hashed, BRANCHES)
        if key.field is None:
            node = descend(index, node, label, RANGES)
        else:
            path = paths[key.field]
            node = descend(index, node, label - label % CODES + PATHS * VARIANTS, PATH_BRANCHES)
            node = descend(index, node, path.path.number * CODES + label % CODES, RANGES)
            node_at(index, node).path = &path.path
        return descend_range(index, node, bound(key.low, -INFINITY), bound(key.high, INFINITY))


cdef uint32_t handle_of(const KeyTree* index, uint32_t account) noexcept:
    """Returns the query that pays for one of a timer's accounts. For a branch, it is one that is filed below it."""
    if not account & IN_LOOKUP:
        return account
    cdef const TreeNode* node = node_at(index, account - IN_LOOKUP)
    while not node.entries:
        node = node_at(index, range_at(index, node.first).node if node.children == RANGES else node.first)
    return entry_at(index, node.entries).query


cdef uint32_t label_of(payload) except? 0:
    if isinstance(payload, bytes):
        return hash_bytes(<bytes>payload, len(payload), SEED)
    cdef Quantity quantity = from_python(payload)
    return hash_pair(quantity.major, quantity.minor, SEED)


cdef double bound(quantity, double otherwise) except? -1:
    cdef Quantity converted = from_python(quantity)
    return otherwise if quantity is None else rank(&converted)


cdef uint64_t range_key(double low, double high) noexcept:
    cdef double[2] bounds = [low, high]
    return pair(RANGE * VARIANTS, hash_bytes(<unsigned char*>bounds, sizeof(bounds), SEED))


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


cdef uint32_t descend_range(KeyTree* index, uint32_t branch, double low, double high) except 0:
    cdef TreeNode* above = node_at(index, branch)
    cdef uint32_t found = find_range(range_at(index, 0), above.first, low, high), child
    count_use(index, range_key(low, high), 1)
    if found:
        return range_at(index, found).node
    found, child = take(&index.ranges, sizeof(KeyRange)), take(&index.nodes, sizeof(TreeNode))
    node_at(index, child)[0] = TreeNode(found, branch, 0, 0, 0, 0, 0, BRANCHES, NULL)
    range_at(index, found)[0] = KeyRange(0, 0, child, low, high, low, high)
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


cdef int retrace(KeyTree* index, uint32_t number) except -1:
    """Climbs a route that is no longer taken, and removes the nodes that lead nowhere."""
    cdef TreeNode node
    cdef TreeNode* above
    cdef KeyRange* bounds
    while number:
        node = node_at(index, number)[0]
        above = node_at(index, node.parent)
        if node.parent and above.children == KEYS:
            count_use(index, pair(above.label, node.label), -1)
        elif node.parent and above.children == RANGES:
            bounds = range_at(index, node.label)
            count_use(index, range_key(bounds.low, bounds.high), -1)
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


# A sorted set of ranges is a treap: a search tree that is also a heap by a hash of each range's number, and so stays
# shallow. Each range knows the extremes below it. These functions take the number of a set's top, or 0 if it is empty.

cdef inline bint outranks(uint32_t one, uint32_t other) noexcept:
    return hash_pair(one, 0, SEED) > hash_pair(other, 0, SEED)


cdef inline bint follows(const KeyRange* one, double low, double high) noexcept:
    return one.low > low or (one.low == low and one.high > high)


cdef uint32_t update_extremes(KeyRange* ranges, uint32_t top) noexcept:
    cdef KeyRange* this = &ranges[top]
    this.lowest = ranges[this.left].lowest if this.left else this.low
    this.highest = this.high
    if this.left:
        this.highest = max(this.highest, ranges[this.left].highest)
    if this.right:
        this.highest = max(this.highest, ranges[this.right].highest)
    return top


cdef uint32_t find_range(const KeyRange* ranges, uint32_t top, double low, double high) noexcept:
    while top and (ranges[top].low != low or ranges[top].high != high):
        top = ranges[top].left if follows(&ranges[top], low, high) else ranges[top].right
    return top


cdef uint32_t insert_range(KeyRange* ranges, uint32_t top, uint32_t new) noexcept:
    """Adds a range, and returns the set's new top."""
    cdef uint32_t child
    if top == 0:
        return update_extremes(ranges, new)
    if follows(&ranges[top], ranges[new].low, ranges[new].high):
        child = ranges[top].left = insert_range(ranges, ranges[top].left, new)
        if not outranks(child, top):
            return update_extremes(ranges, top)
        ranges[top].left, ranges[child].right = ranges[child].right, top
    else:
        child = ranges[top].right = insert_range(ranges, ranges[top].right, new)
        if not outranks(child, top):
            return update_extremes(ranges, top)
        ranges[top].right, ranges[child].left = ranges[child].left, top
    update_extremes(ranges, top)
    return update_extremes(ranges, child)


cdef uint32_t remove_range(KeyRange* ranges, uint32_t top, uint32_t old) noexcept:
    """Removes a range, and returns the set's new top."""
    if top == old:
        return join(ranges, ranges[top].left, ranges[top].right)
    if follows(&ranges[top], ranges[old].low, ranges[old].high):
        ranges[top].left = remove_range(ranges, ranges[top].left, old)
    else:
        ranges[top].right = remove_range(ranges, ranges[top].right, old)
    return update_extremes(ranges, top)


cdef uint32_t join(KeyRange* ranges, uint32_t left, uint32_t right) noexcept:
    if left == 0 or right == 0:
        return left or right
    if outranks(left, right):
        ranges[left].right = join(ranges, ranges[left].right, right)
        return update_extremes(ranges, left)
    ranges[right].left = join(ranges, left, ranges[right].left)
    return update_extremes(ranges, right)
