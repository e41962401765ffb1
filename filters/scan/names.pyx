"""The names that some query wants, in a table that the scanner reads without the GIL."""

from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset


cdef class Names:
    """A counted set of local names. It must not change while a scan runs."""

    def __cinit__(self):
        self._held = {}  # name -> [number, count, the bytes that its entry points to]
        self._free = []
        self._grow()

    def __dealloc__(self):
        free(self.table.entries)
        free(self.table.buckets)

    def __len__(self):
        return len(self._held)

    def __iter__(self):
        return iter(self._held)

    def add(self, str name not None):
        """Add a use of a name, and return its number, from 1. "*" has every element and attribute recorded."""
        cdef uint32_t number
        cdef bytes encoded
        held = self._held.get(name)
        if held is None:
            encoded = name.encode(errors="surrogatepass")
            if not self._free:
                self._grow()
            number = self._free.pop()
            self.table.entries[number] = NameEntry(encoded, len(encoded), 0)
            self._link(number)
            self.table.everything |= name == "*"
            self.version += 1
            held = self._held[name] = [number, 0, encoded]
        held[1] += 1
        return held[0]

    def remove(self, str name not None):
        held = self._held[name]
        held[1] -= 1
        if held[1]:
            return
        self._unlink(held[0])
        self._free.append(held[0])
        self.table.everything &= name != "*"
        del self._held[name]
        if not self._held:
            memset(self.table.lengths, 0, sizeof(self.table.lengths))

    cdef int _grow(self) except -1:
        """Double the table. Only a full one grows, so every old entry is in use."""
        cdef uint32_t old = self.table.capacity, capacity = max(2 * old, 64), number
        cdef NameEntry* entries = <NameEntry*>calloc(capacity, sizeof(NameEntry))
        cdef uint32_t* buckets = <uint32_t*>calloc(capacity, sizeof(uint32_t))
        if entries == NULL or buckets == NULL:
            free(entries)
            free(buckets)
            raise MemoryError
        if old:
            memcpy(entries, self.table.entries, old * sizeof(NameEntry))
        free(self.table.entries)
        free(self.table.buckets)
        self.table.entries, self.table.buckets, self.table.capacity = entries, buckets, capacity
        for number in range(1, old):
            self._link(number)
        self._free.extend(reversed(range(max(old, 1), capacity)))
        return 0

    cdef void _link(self, uint32_t number) noexcept:
        cdef NameEntry* entry = &self.table.entries[number]
        cdef uint32_t* bucket = bucket_of(&self.table, entry.name, entry.length)
        entry.next = bucket[0]
        bucket[0] = number
        self.table.lengths[entry.name[0] & 63] |= 1ULL << (entry.length & 63)

    cdef void _unlink(self, uint32_t number) noexcept:
        cdef NameEntry* entry = &self.table.entries[number]
        cdef uint32_t* link = bucket_of(&self.table, entry.name, entry.length)
        while link[0] != number:
            link = &self.table.entries[link[0]].next
        link[0] = entry.next
