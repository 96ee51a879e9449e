"""Failures and differences, sent through the Slack and SMTP providers' notifiers.

`notify` is called directly, because calling a notifier would render the message, and the names in it, as a template.
"""

import html
import logging
import time
from dataclasses import dataclass

from airflow.sdk import Context, Variable
from airflow.sdk.exceptions import AirflowException, AirflowTaskTimeout
from airflow.sdk.log import redact

from rowferry.airflow.execution import GroupFailedError
from rowferry.config.models import Alerts
from rowferry.errors import RowferryError
from rowferry.names import digest

log = logging.getLogger(__name__)

_LONGEST_TEXT = 500  # Slack's limit is 3,000 characters a block, and escaping can turn one character into five
_SECONDS_BETWEEN_REMINDERS = 3600


@dataclass(frozen=True)
class Alerter:
    alerts: Alerts

    def on_failure(self, context: Context) -> bool:
        ti = context["ti"]
        return self.send(context, f"{ti.dag_id}: {ti.task_id} failed", shareable_cause(context.get("exception")))

    def on_new_failure(self, context: Context) -> None:
        """Tells of the same failure once an hour, for a DAG that may run every minute. A Variable keeps the times."""
        name, failure, now = f"rowferry_alerted_{context['ti'].dag_id}", _fingerprint(context), time.time()
        try:
            stored = Variable.get(name, default={}, deserialize_json=True)
            recent = {each: at for each, at in stored.items() if now - at < _SECONDS_BETWEEN_REMINDERS}
        except Exception:
            log.exception("The Variable %s cannot be read, so this alert may be a repeat.", name)
            recent = {}
        if failure in recent:
            log.info("No alert is sent, since one told of this failure less than an hour ago.")
        elif self.on_failure(context):
            Variable.set(name, recent | {failure: now}, "When rowferry last told of each failure.", serialize_json=True)

    def send(self, context: Context, title: str, text: str) -> bool:
        """Returns whether it was sent. Never raises, so a broken channel cannot silence the other or fail a repair."""
        is_sent = False
        title, text = (" ".join(str(redact(each)).split())[:_LONGEST_TEXT] for each in (title, text))
        for is_wanted, channel in ((self.alerts.slack_conn_id, self._to_slack), (self.alerts.email, self._by_mail)):
            try:
                if is_wanted:
                    channel(context, title, text, context["ti"].log_url)
                    is_sent = True
            except Exception:
                log.exception("An alert could not be sent. Check the connections that `alerts` names.")
        return is_sent

    def _to_slack(self, context: Context, title: str, text: str, url: str) -> None:
        from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier

        title, text, url = (html.escape(each, quote=False) for each in (title, text, url))
        blocks = [{"type": "plain_text", "text": each, "emoji": False} for each in (title, text)]
        blocks.append({"type": "mrkdwn", "text": f"<{url}|Open the log>", "verbatim": True})
        SlackWebhookNotifier(
            slack_webhook_conn_id=str(self.alerts.slack_conn_id),
            text=title,
            blocks=[{"type": "section", "text": block} for block in blocks],
        ).notify(context)

    def _by_mail(self, context: Context, title: str, text: str, url: str) -> None:
        from airflow.providers.smtp.notifications.smtp import SmtpNotifier

        SmtpNotifier(
            smtp_conn_id=self.alerts.smtp_conn_id,
            to=list(self.alerts.email),
            subject=f"[rowferry] {title}",
            html_content=f'<p>{html.escape(text)}</p><p><a href="{html.escape(url)}">Open the log</a></p>',
        ).notify(context)


def shareable_cause(error: object) -> str:
    """Returns a cause that is safe for alerts. Text that may quote row values is left to the log."""
    if ours := _our_error(error):
        return str(redact(ours.shareable))
    if isinstance(error, AirflowException | AirflowTaskTimeout):
        return str(error)
    return f"{type(error).__name__}. The log says more." if isinstance(error, BaseException) else "The task was lost."


def _our_error(error: object) -> RowferryError | None:
    return next((each for each in (error, getattr(error, "__cause__", None)) if isinstance(each, RowferryError)), None)


def _fingerprint(context: Context) -> str:
    """Identifies a failure without its message, whose counts and positions change from run to run."""
    error = _our_error(context.get("exception")) or context.get("exception")
    return digest(error.targets if isinstance(error, GroupFailedError) else type(error).__name__)
