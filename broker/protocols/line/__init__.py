"""The line protocol: commands and bare messages on one port, for people and programs."""
