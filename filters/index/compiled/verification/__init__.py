"""Queries compiled to checks, and the verdict of a check on a message."""
