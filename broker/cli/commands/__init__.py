"""One file to a subcommand, which it holds as `command`. `main.COMMANDS` lists them."""
