"""The subcommands. `main.COMMANDS` lists them."""
