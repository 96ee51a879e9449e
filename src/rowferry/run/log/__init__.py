"""Reads a stretch of the binary log for several tables, and selects whatever it leaves open."""
