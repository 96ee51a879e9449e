"""`rowferry schema`."""

from rowferry.console import print_json


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from rowferry.config.schema import json_schema

    print_json(json_schema())
