# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The tree in which queries are filed, changed one route at a time.

Levels alternate. A node holds queries, and has a fan for each name and lookup that a route goes on by, such as
"Symbol is equal to". A fan has a node for each key, found by its label (a hash), or for each range, found in a
sorted set. Keys that share a label share a node, which can only add candidates.
"""

from libc.math cimport INFINITY
from libc.stdlib cimport free

from ..support.bits cimport hash_bytes, hash_pair
from ..support.hash_table cimport SEED, discard, free_table, make_room, put
from ..support.memory cimport give_back, reserve, stock, take
from ..values.quantity cimport Quantity, from_python, rank
from ..verification.checks cimport CompiledCheck, CompiledPath
from .ranges cimport find_range, insert_range, remove_range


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
        """How many things it holds, of all sorts."""
        cdef Index* index = &self.index
        return (
            index.nodes.count + index.ranges.count + index.entries.count
            + index.edges.count + index.uses.count + index.code_count
        )

    def uses(self, key):
        if key.lookup == RANGE:
            return get(&self.index.uses, range_key(bound(key.low, -INFINITY), bound(key.high, INFINITY)))
        if key.lookup == PRESENT or key.name not in self.numbers:
            return 0
        return get(&self.index.uses, pair(self.fan_label(key), label_of(key.payload)))

    def file(self, uint32_t query, uint32_t partition, CompiledCheck check not None, list routes not None, paths):
        """`paths` gives the compiled form of each field. The caller keeps those and the check alive."""
        cdef Index* index = &self.index
        cdef uint32_t node
        # All allocation comes first, so that a failure leaves the tree as it was.
        cdef size_t steps = sum(map(len, routes))
        reserve(&index.queries, &index.query_capacity, query + 1, sizeof(Filed))
        stock(&index.nodes, 3 * steps + 2, sizeof(Node))
        stock(&index.ranges, steps, sizeof(Range))
        stock(&index.entries, len(routes), sizeof(Entry))
        make_room(&index.edges, 2 * steps + 2)
        make_room(&index.uses, steps)
        index.queries[query] = Filed(&check.check, 0)
        for route in routes:
            if not index.nodes.count:
                node_at(index, take(&index.nodes, sizeof(Node))).children = PARTITIONS
            node = descend(index, TOP, partition, FANS)
            for key in route:
                node = self.follow(node, key, paths)
            add_entry(index, node, query)

    def unfile(self, uint32_t query):
        cdef Index* index = &self.index
        cdef Entry entry
        while index.queries[query].entries:
            entry = entry_at(index, index.queries[query].entries)[0]
            remove_entry(index, index.queries[query].entries)
            index.queries[query].entries = entry.other
            retrace(index, entry.node)

    cdef uint32_t fan_label(self, key) except? 0:
        return <uint32_t>self.numbers[key.name] * CODES + <int>key.lookup * VARIANTS + <int>key.variant

    cdef uint32_t follow(self, uint32_t node, key, paths) except 0:
        """The node that the key leads to from this one, made if need be."""
        cdef Index* index = &self.index
        cdef uint32_t label = self.fan_label(key), hashed
        cdef CompiledPath path
        cdef int lookup = key.lookup
        if lookup == PRESENT:
            return descend(index, node, label, FANS)
        if lookup != RANGE:
            hashed = label_of(key.payload)
            count_use(index, pair(label, hashed), 1)
            return descend(index, descend(index, node, label, KEYS), hashed, FANS)
        if key.field is None:
            node = descend(index, node, label, RANGES)
        else:
            path = paths[key.field]
            node = descend(index, node, label - label % CODES + PATHS * VARIANTS, PATH_FANS)
            node = descend(index, node, path.path.number * CODES + label % CODES, RANGES)
            node_at(index, node).path = &path.path
        return descend_range(index, node, bound(key.low, -INFINITY), bound(key.high, INFINITY))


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


cdef int count_use(Index* index, uint64_t key, int change) except -1:
    cdef uint32_t uses = get(&index.uses, key) + change
    if uses:
        return put(&index.uses, key, uses)
    discard(&index.uses, key)
    return 0


cdef void count_fan(Index* index, uint32_t label, int change) noexcept:
    cdef int code = label % CODES
    index.fans[code] += change
    if index.fans[code] == (change > 0):
        index.code_count = 0
        for code in range(CODES):
            if index.fans[code]:
                index.codes[index.code_count] = code
                index.code_count += 1


cdef uint32_t descend(Index* index, uint32_t parent, uint32_t label, Children children) except 0:
    cdef uint32_t child = child_of(index, parent, label)
    if child:
        return child
    cdef Node* above = node_at(index, parent)
    child = take(&index.nodes, sizeof(Node))
    node_at(index, child)[0] = Node(label, parent, 0, above.first, 0, 0, 0, children, NULL)
    if above.count == 1:
        put(&index.edges, pair(parent, node_at(index, above.first).label), above.first)
    if above.count:
        put(&index.edges, pair(parent, label), child)
        node_at(index, above.first).previous = child
    if above.children == FANS:
        count_fan(index, label, 1)
    above.first = child
    above.count += 1
    return child


cdef uint32_t descend_range(Index* index, uint32_t fan, double low, double high) except 0:
    cdef Node* above = node_at(index, fan)
    cdef uint32_t found = find_range(range_at(index, 0), above.first, low, high), child
    count_use(index, range_key(low, high), 1)
    if found:
        return range_at(index, found).node
    found, child = take(&index.ranges, sizeof(Range)), take(&index.nodes, sizeof(Node))
    node_at(index, child)[0] = Node(found, fan, 0, 0, 0, 0, 0, FANS, NULL)
    range_at(index, found)[0] = Range(0, 0, child, low, high, low, high)
    above.first = insert_range(range_at(index, 0), above.first, found)
    above.count += 1
    return child


cdef void add_entry(Index* index, uint32_t node, uint32_t query) noexcept:
    cdef uint32_t entry = take(&index.entries, sizeof(Entry)), following = node_at(index, node).entries
    entry_at(index, entry)[0] = Entry(query, node, following, 0, index.queries[query].entries)
    if following:
        entry_at(index, following).previous = entry
    node_at(index, node).entries = index.queries[query].entries = entry


cdef void remove_entry(Index* index, uint32_t number) noexcept:
    cdef Entry* entry = entry_at(index, number)
    if entry.previous:
        entry_at(index, entry.previous).next = entry.next
    else:
        node_at(index, entry.node).entries = entry.next
    if entry.next:
        entry_at(index, entry.next).previous = entry.previous
    give_back(&index.entries, number, sizeof(Entry))


cdef int retrace(Index* index, uint32_t number) except -1:
    """Climbs a route that is no longer taken, and removes the nodes that lead nowhere."""
    cdef Node node
    cdef Node* above
    cdef Range* bounds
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
            give_back(&index.nodes, number, sizeof(Node))
        number = node.parent
    return 0


cdef void detach(Index* index, const Node* node) noexcept:
    cdef Node* above = node_at(index, node.parent)
    above.count -= 1
    if above.children == RANGES:
        above.first = remove_range(range_at(index, 0), above.first, node.label)
        give_back(&index.ranges, node.label, sizeof(Range))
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
    if above.children == FANS:
        count_fan(index, node.label, -1)
