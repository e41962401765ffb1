"""The store of a log that several roots share: a replicated NATS JetStream stream."""
