"""Notices an edit of the config by its content, since editors, git and Kubernetes each replace a file another way."""

import time
from collections.abc import Callable
from pathlib import Path

from rowferry.config import Config, parse_model
from rowferry.config.loader import read_file
from rowferry.errors import ConfigError

SECONDS_TO_SETTLE = 2


class ConfigFile:
    """`config` is the last one that has passed `check`. The first has to."""

    def __init__(self, path: Path, check: Callable[[Config], None]) -> None:
        self.path, self._check = path, check
        self._taken: bytes | str = read_file(path)
        self._seen: bytes | str = self._taken
        self._seen_at = 0.0
        self.config = self._parsed(self._taken)
        self.mistake: ConfigError | None = None

    def look(self, *, is_asked: bool = False) -> bool:
        """Returns whether it has read the file anew. If it `is_asked`, it does so at once, changed or not."""
        if (content := self._content()) != self._seen:
            self._seen, self._seen_at = content, time.monotonic()
        if not is_asked and (content == self._taken or time.monotonic() - self._seen_at < SECONDS_TO_SETTLE):
            return False
        self._taken = content
        try:
            self.config, self.mistake = self._parsed(content), None
        except ConfigError as error:
            self.mistake = error
        except Exception as error:  # no edit may end the service
            self.mistake = ConfigError(f"{self.path}: cannot be read as a config ({type(error).__name__}).")
        return True

    def _content(self) -> bytes | str:
        """Its bytes, or why they cannot be read."""
        try:
            return read_file(self.path)
        except ConfigError as error:
            return str(error)

    def _parsed(self, content: bytes | str) -> Config:
        if isinstance(content, str):
            raise ConfigError(content)
        config = parse_model(content, str(self.path), Config)
        self._check(config)
        return config
