"""`rowferry follow` as a service: it runs all of a config's work, outlasts faults and edits, and says how it fares."""
