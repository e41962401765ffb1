"""What the protocols share: a client's connection, its turns and its limits, and the text of requests."""
