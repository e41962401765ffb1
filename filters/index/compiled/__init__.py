"""The index over the scanner's records. It runs without the GIL, and takes it only to call Python.

`matcher` holds the queries, and a `worker` runs messages past them. Imports run one way: `selection` finds
the candidates, `verification` decides each, `values` reads the message for both, and `support` is below all.
"""
