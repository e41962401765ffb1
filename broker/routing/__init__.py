"""Who gets which message. One router serves every protocol, and does no I/O of its own.

The `router` takes published envelopes to the root, and gets them back with positions. The `table` finds the
subscriptions that they match. Each `cursor` is then given a `delivery`, for a `subscriber` or a child broker.
"""
