"""Compares a table with its copy by checksums, for verification and for resyncs."""
