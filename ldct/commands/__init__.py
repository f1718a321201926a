"""One module for each subcommand of `ldct`."""
