"""The names that some query wants, in a table that the scanner reads without the GIL."""

from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset


cdef class Names:
    """A set of local names, each with a number. It must not change while a scan runs."""

    def __cinit__(self):
        self._held = {}  # name -> (number, the bytes that its entry points to)
        self._free = []
        self._grow()

    def __dealloc__(self):
        free(self.table.entries)
        free(self.table.buckets)

    def __len__(self):
        return len(self._held)

    def add(self, str name not None):
        """Add a name, and return its number, from 1. "*" has every element and attribute recorded."""
        if name in self._held:
            return self._held[name][0]
        cdef bytes encoded = name.encode(errors="surrogatepass")
        if not self._free:
            self._grow()
        cdef uint32_t number = self._free.pop()
        self._held[name] = number, encoded
        self.table.entries[number] = NameEntry(encoded, len(encoded), 0)
        self._link(number)
        self.table.everything |= name == "*"
        self.version += 1
        return number

    def remove(self, str name not None):
        number = self._held[name][0]
        self._unlink(number)
        self._free.append(number)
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
