"""Memory, hashing and a hash table, with no Python objects and no knowledge of queries."""
