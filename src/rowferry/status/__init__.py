"""`rowferry status`: how fresh each copy is."""
