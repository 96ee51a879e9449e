"""The log of a command that runs unattended: each line has its time, with the zone, and its level."""

import json
import logging
import sys
from datetime import datetime, tzinfo

SHOWN_LOGS = ("waiting", "link", "mysql.throttle", "run.pieces", "run.log")  # about waiting, and a copy's progress
_OF_THE_SERVICE = ("service", "run.follow", "airflow_client.notifications")


class LineFormat(logging.Formatter):
    def __init__(self, zone: tzinfo, *, as_json: bool) -> None:
        super().__init__()
        self._zone, self._as_json = zone, as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, self._zone).isoformat(timespec="milliseconds")
        message = super().format(record)
        if self._as_json:
            return json.dumps({"time": time, "level": record.levelname, "message": message})
        return "\n".join(f"{time} {record.levelname} {line}" for line in message.splitlines())


def write_log(lines: LineFormat, on_stdout: logging.Logger) -> None:
    for logger in (on_stdout, *(logging.getLogger(f"rowferry.{name}") for name in (*SHOWN_LOGS, *_OF_THE_SERVICE))):
        handler = logging.StreamHandler(sys.stdout if logger is on_stdout else sys.stderr)
        handler.setFormatter(lines)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
