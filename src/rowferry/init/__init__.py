"""`rowferry init`: proposes a config for a live database."""
