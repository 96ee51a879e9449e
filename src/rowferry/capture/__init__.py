"""Runs the tables in `binlog` mode: one read of the log, and one commit, for all of them."""
