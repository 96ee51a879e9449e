"""Decisions made without any I/O: type rules, windows, marks and schema changes."""
