"""The commands and servers that the suites start, and the load on them."""
