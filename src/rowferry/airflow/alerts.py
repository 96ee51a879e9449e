"""A task's failures, as alerts."""

import logging
import time
from dataclasses import dataclass

from airflow.sdk import Context, Variable
from airflow.sdk.exceptions import AirflowException, AirflowTaskTimeout
from airflow.sdk.log import redact

from rowferry.airflow.execution import GroupFailedError
from rowferry.airflow_client import notifications
from rowferry.config.models import Alerts
from rowferry.errors import RowferryError
from rowferry.names import digest

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_REMINDERS = 3600


@dataclass(frozen=True)
class Alerter:
    alerts: Alerts

    def on_failure(self, context: Context) -> bool:
        ti = context["ti"]
        title, cause = f"{ti.dag_id}: {ti.task_id} failed", shareable_cause(context.get("exception"))
        return notifications.send(self.alerts, title, cause, context)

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
