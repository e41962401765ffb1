"""The tree in which queries are filed, and the walk that takes a message to its candidates."""
