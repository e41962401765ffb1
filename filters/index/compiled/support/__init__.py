"""Memory, hashing, a hash table and a timer. None of them knows about queries."""
