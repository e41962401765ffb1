"""The store of a log on disk: one SQLite file in the data directory."""
