"""Reads a server's binary log, and gives its rows as the text that SELECT would send."""
