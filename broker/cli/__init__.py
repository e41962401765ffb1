"""The `seshat-broker` command. `commands/` has its subcommands, and the files here are what they share."""
