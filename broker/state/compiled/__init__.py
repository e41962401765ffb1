"""The compiled twin of `plain.py`, which describes what each method does."""
