"""Who gets which message. One router serves every protocol, and does no I/O of its own.

    publisher, branch -> router -> upstream -> router -> table -> delivery -> cursor -> subscriber, branch

A branch is a child broker, which both publishes and subscribes.
"""
