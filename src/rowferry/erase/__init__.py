"""Removes every trace of some rows that have left the source."""
