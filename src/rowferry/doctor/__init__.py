"""`rowferry doctor`: tries all that a run needs, and makes no lasting change."""
