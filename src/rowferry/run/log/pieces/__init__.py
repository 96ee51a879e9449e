"""Copies or resyncs a large `binlog` table in pieces, and stages its log meanwhile."""
