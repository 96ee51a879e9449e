"""Formats the outcomes for Slack and for each requester's mail. All escaping is done here."""

from collections.abc import Sequence
from datetime import timedelta
from html import escape

from more_itertools import map_reduce
from rich.filesize import decimal

from rowferry.export.outcomes import Outcome

SLACK_CHARACTERS = 40_000  # Slack cuts a message's text here
_HEADLINE_CHARACTERS = 500


def headline(outcomes: Sequence[Outcome]) -> str:
    return f"Lake export: {sum(outcome.is_good for outcome in outcomes)} of {len(outcomes)} succeeded"


def slack_summary(outcomes: Sequence[Outcome], run: str) -> str:
    """Returns one line per request. If the message would be too long, names and reasons are cut, never figures."""
    room = (SLACK_CHARACTERS - _HEADLINE_CHARACTERS) // len(outcomes) - 1
    first = slack_text(f"{headline(outcomes)}. Times are UTC. Run {run}", _HEADLINE_CHARACTERS)
    return "\n".join([first, *(line(outcome, room) for outcome in outcomes)])


def slack_text(text: str, room: int = SLACK_CHARACTERS) -> str:
    """Returns one line of at most `room` characters, escaped so that it cannot form a mention or labelled link."""
    text = escape(" ".join(text.split()), quote=False)
    if _length(text) <= room:
        return text
    kept = text.encode("utf-16-le")[: 2 * (room - 1)].decode("utf-16-le", errors="ignore")
    before, ampersand, after = kept.rpartition("&")
    return f"{before if ampersand and ';' not in after else kept}…"


def _length(text: str) -> int:
    """Counts UTF-16 code units, so an emoji counts as two, which is the stricter reading of Slack's limit."""
    return len(text.encode("utf-16-le")) // 2


def line(outcome: Outcome, room: int = SLACK_CHARACTERS) -> str:
    request = outcome.request
    verdict = ", ".join([outcome.state, *_figures(outcome)])
    names = max((room - len(verdict)) // (3 if outcome.reason else 2) - 8, 8)
    subject = f" ({slack_text(request.table, names)}, {request.format})" if request.table else ""
    facts = f"{slack_text(request.id, names)}{subject}: {verdict}."
    return f"{facts} {slack_text(outcome.reason, room - _length(facts) - 1)}" if outcome.reason else facts


def _figures(outcome: Outcome) -> list[str]:
    if not (export := outcome.export):
        return []
    start, end = export.started_at, export.ended_at
    amounts = [f"{export.rows:,} {'row' if export.rows == 1 else 'rows'}", decimal(export.size)] if export.url else []
    if export.set_aside:
        amounts.append(f"{export.set_aside:,} set aside")
    period = f"{start:%Y-%m-%d %H:%M:%S} to {end:{'' if end.date() == start.date() else '%Y-%m-%d '}%H:%M:%S}"
    seconds = (end - start).total_seconds()
    return [*amounts, period, f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))]


def mails(outcomes: Sequence[Outcome]) -> list[dict[str, str]]:
    """Returns one mail per address, ignoring letter case. Subjects never contain text from a request."""
    to_mail = (outcome for outcome in outcomes if outcome.request.email)
    by_address = map_reduce(to_mail, lambda outcome: str(outcome.request.email).lower())
    return [
        {
            "to": str(own[0].request.email),
            "subject": headline(own),
            "html": "\n".join([*map(_paragraph, own), "<p>Times are UTC.</p>"]),
        }
        for own in by_address.values()
    ]


def _paragraph(outcome: Outcome) -> str:
    request, export = outcome.request, outcome.export
    lines = [
        request.table and f"{request.table} as {request.format}",
        export and export.url,
        ", ".join(_figures(outcome)),
        outcome.is_good and request.crawler and f"Catalogued by the crawler {request.crawler}",
        outcome.reason,
    ]
    details = "".join(f"<br>\n{escape(str(each))}" for each in lines if each)
    return f"<p><b>{escape(request.id)}: {outcome.state}</b>{details}</p>"
