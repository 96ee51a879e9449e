"""Copies a large table in pieces, which any later process can go on from."""
