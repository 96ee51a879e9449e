"""One module for each command or group of commands. `rowferry.cli` lists them."""
