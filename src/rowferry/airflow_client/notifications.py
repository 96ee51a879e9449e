"""Sends an alert through the Slack and SMTP providers' notifiers, from a task or from `follow`.

`notify` is called directly, because calling a notifier would render the message, and the names in it, as a template.
"""

import html
import logging
from typing import Any

from airflow.sdk.log import redact

from rowferry.config.models import Alerts

log = logging.getLogger(__name__)

_LONGEST_TEXT = 500  # Slack's limit is 3,000 characters a block, and escaping can turn one character into five


def send(alerts: Alerts, title: str, text: str, context: Any = None) -> bool:
    """Returns whether it was sent. Never raises, so a broken channel cannot silence the other or fail a repair."""
    is_sent, url = False, context["ti"].log_url if context else None
    title, text = (" ".join(str(redact(each)).split())[:_LONGEST_TEXT] for each in (title, text))
    for is_wanted, notifier in ((alerts.slack_conn_id, _for_slack), (alerts.email, _for_mail)):
        try:
            if is_wanted:
                notifier(alerts, title, text, url).notify(context or {})
                is_sent = True
        except Exception as error:
            cause = type(error).__name__  # its text may have the webhook's token, which only a task's log masks
            log.error(
                "An alert could not be sent (%s). Check the connections that `alerts` names.",
                cause,
                exc_info=bool(context),
            )
    return is_sent


def _for_slack(alerts: Alerts, title: str, text: str, url: str | None) -> Any:
    from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier

    title, text, url = (html.escape(each, quote=False) for each in (title, text, url or ""))
    blocks = [{"type": "plain_text", "text": each, "emoji": False} for each in (title, text)]
    blocks += [{"type": "mrkdwn", "text": f"<{url}|Open the log>", "verbatim": True}] if url else []
    return SlackWebhookNotifier(
        slack_webhook_conn_id=str(alerts.slack_conn_id),
        text=title,
        blocks=[{"type": "section", "text": block} for block in blocks],
    )


def _for_mail(alerts: Alerts, title: str, text: str, url: str | None) -> Any:
    from airflow.providers.smtp.notifications.smtp import SmtpNotifier

    link = f'<p><a href="{html.escape(url)}">Open the log</a></p>' if url else ""
    return SmtpNotifier(
        smtp_conn_id=alerts.smtp_conn_id,
        to=list(alerts.email),
        subject=f"[rowferry] {title}",
        html_content=f"<p>{html.escape(text)}</p>{link}",
    )
