"""Writes a report as one HTML file, which needs nothing else to be read or printed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import jinja2

from rowferry.config import Config
from rowferry.errors import ConfigError, RowferryError


@dataclass(frozen=True)
class Findings:
    outcome: str
    rows: Sequence[Mapping[str, object]] = ()  # one for each table, by the columns' titles
    facts: Mapping[str, object] = field(default_factory=dict)
    not_covered: Sequence[str] = ()


@dataclass
class Document:
    findings: Findings | None = None


@contextmanager
def writing(path: PathLike[str] | str, command: str, config: Config) -> Iterator[Document]:
    """Creates the file first, so that nothing is done that cannot be filed. A failure is filed too."""
    document, began_at = Document(), datetime.now(UTC)
    try:
        file = Path(path).open("x", encoding="utf-8")  # noqa: SIM115
    except OSError as error:
        raise ConfigError(f"Cannot create {path}: {error.strerror}. Name a new file in a folder that exists.") from None
    with file:
        try:
            yield document
        except BaseException as error:
            cause = error.shareable if isinstance(error, RowferryError) else type(error).__name__
            document.findings = document.findings or Findings("failed", not_covered=[f"It did not finish. {cause}"])
            raise
        finally:
            file.write(_html(command, config, began_at, document.findings or Findings("failed")))


def _html(command: str, config: Config, began_at: datetime, findings: Findings) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
    )
    facts = {
        "Outcome": findings.outcome,
        "Config": config.name,
        "MySQL connection": ", ".join(config.source.conn_ids),
        "Redshift connection": config.target.conn_id,
        "Began": began_at,
        "Ended": datetime.now(UTC),
        "Version": f"rowferry {version('rowferry')}",
    }
    return templates.get_template("report.html.j2").render(
        command=command, facts={**facts, **findings.facts}, rows=findings.rows, not_covered=findings.not_covered
    )


def _shown(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else value
