"""Sockets, below any protocol: accepting connections, reading fairly, and writing within limits."""
