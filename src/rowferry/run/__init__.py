"""The one pipeline: `commit_groups`, `plan`, `extract` and `load`, which `run` calls in turn."""
