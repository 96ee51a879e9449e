"""Random histories of a replication, and a model that shares no code with the engine.

What happens: `history` chooses the steps, from `writes`, `migrations`, `edits`, `calls` and `erasures`.
What is there: `source` records MySQL, `config` writes the file, and `warehouse` reads Redshift and S3.
What must be there: `target` says what is hidden and what waits, and `bounds` what a load may do to rows.
"""
