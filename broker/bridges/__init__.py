"""Connections to other messaging systems, which their sources and destinations share.

Each module imports that system's client library, and is itself imported only when a URL asks for it.
A failure to connect is a ConnectionError.
"""
