"""Compares copies with their sources, has the differences repaired, and records the verdict."""
