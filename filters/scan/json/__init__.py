"""Reads JSON objects as trees of fields. The compiled `scanner` is held equal to the `parser`."""
