"""The YAML config, as frozen models that refuse unknown keys."""

from rowferry.config.loader import load_config, load_model, parse_model
from rowferry.config.models import Config
from rowferry.config.tables import Table

__all__ = ["Config", "Table", "load_config", "load_model", "parse_model"]
