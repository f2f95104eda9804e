"""One module for each command, grouped by job. `cli.main.COMMANDS` lists them."""
