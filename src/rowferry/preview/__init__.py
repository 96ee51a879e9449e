"""`rowferry plan`: a run whose files and statements are shown and then discarded."""
