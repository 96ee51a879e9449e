"""Decides which of MySQL's tables a config copies and under which names, by what its earlier runs have recorded."""
