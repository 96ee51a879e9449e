"""The export DAG's task functions. Requests reach them only by XCom, so their text is never rendered as a template."""

import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from airflow.sdk import BaseHook, Variable, conf, get_current_context
from airflow.sdk.exceptions import AirflowNotFoundException, AirflowSkipException

from rowferry import extras
from rowferry.airflow.alerts import shareable_cause
from rowferry.airflow.execution import failure, task_connections
from rowferry.airflow.export.crawler import CRAWL
from rowferry.errors import ConfigError
from rowferry.export import messages
from rowferry.export.config import ExportConfig
from rowferry.export.outcomes import NO_RESULT, Export, Outcome, crawlers_to_run, outcomes_of
from rowferry.export.requests import Request, check_list, from_json

log = logging.getLogger(__name__)

VARIABLE = "export_requests"
# A failed task has no return value, so results are pushed under these XCom keys.
_EXPORTS = "exports"
_LIST_FAILURE = "failure"

Document = dict[str, Any]


def read_requests(config: ExportConfig) -> list[Document]:
    context = get_current_context()
    try:
        requests = check_list(*_given_list(context["dag_run"].conf or {}), config.tables)
    except ConfigError as error:
        context["ti"].xcom_push(_LIST_FAILURE, str(error))
        raise failure(str(error)) from None
    return [request.model_dump(mode="json") for request in requests]


def _given_list(run_conf: Document) -> tuple[Any, str]:
    """The trigger form sends all of its fields, also when they are empty."""
    options = {key: run_conf.get(key) for key in ("format", "crawler", "email")}
    chosen = [
        {"id": f"table {n}", "table": table, **options} for n, table in enumerate(run_conf.get("tables") or (), 1)
    ]
    if run_conf.keys() - {"tables", *options}:  # even a misspelt key, so that it starts no other exports
        listed = run_conf.get("requests")
        return chosen + listed if isinstance(listed, list) else None, "The run's conf"
    if chosen:
        return chosen, "The run's conf"
    origin, text = f"The Airflow Variable '{VARIABLE}'", Variable.get(VARIABLE, default=None)
    if text is None:
        raise ConfigError(f"{origin} is not defined, and no table was chosen. Trigger the DAG again, and choose some.")
    return from_json(text, origin), origin


def check(request: Document) -> Document:
    if request["refusal"]:
        raise failure(f"Refused. {request['refusal']}")
    return request


def export(config: ExportConfig, config_path: Path, request: Request) -> None:
    from rowferry.export.exporter import export_table

    if not request.writes:
        raise AirflowSkipException("An earlier request of this run exports the same table.")
    started_at, done, cause = datetime.now(UTC), list[Export](), None

    try:
        with task_connections(get_current_context()["task"].execution_timeout) as connections:
            places = _config_places(config, config_path)
            for each in export_table(config, connections, request.table, request.writes, places):
                log.info("Wrote %s rows to %s", each.rows, each.url)
                done.append(each)
    except BaseException as error:
        cause = shareable_cause(error)
        raise
    finally:
        failed = [
            Export(table=request.table, format=each, started_at=started_at, ended_at=datetime.now(UTC), failure=cause)
            for each in request.writes[len(done) :]
        ]
        get_current_context()["ti"].xcom_push(_EXPORTS, [each.model_dump(mode="json") for each in done + failed])


def _config_places(config: ExportConfig, config_path: Path) -> list[Path]:
    """Returns the paths to search for replication configs. A DAG bundle may be outside Airflow's DAGs folder."""
    named = [config_path.parent / each for each in config.replication_configs]
    if missing := [path for path in named if not path.exists()]:
        raise ConfigError(f"replication_configs: {missing[0]} does not exist. Correct it in {config_path.name}.")
    dag_file = Path(get_current_context()["dag"].fileloc)
    return [Path(conf.get("core", "dags_folder")), dag_file.parent, config_path.parent, *named]


def choose_crawlers() -> list[str]:
    return crawlers_to_run(_requests(), _exports())


def write_mails() -> list[dict[str, str]]:
    return messages.mails(_outcomes())


def send_mail(config: ExportConfig, mail: dict[str, str]) -> None:
    from airflow.providers.smtp.hooks.smtp import SmtpHook

    with SmtpHook(_defined(config.notify.smtp_conn_id, "mail")) as smtp:
        smtp.send_email_smtp(to=[mail["to"]], subject=mail["subject"], html_content=mail["html"])


def tell_slack(config: ExportConfig) -> None:
    run = get_current_context()["run_id"]
    if cause := _list_failure():
        text = messages.slack_text(f"Lake export: run {run} exported nothing. {cause}")
    elif outcomes := _outcomes():
        text = messages.slack_summary(outcomes, run)
    else:
        raise AirflowSkipException("There were no requests.")
    conn_id = _defined(config.notify.slack_conn_id, "Slack message")
    extras.require("slack", "A Slack message")
    from airflow.providers.slack.hooks.slack_webhook import SlackWebhookHook

    hook = SlackWebhookHook(slack_webhook_conn_id=conn_id)
    hook.send_dict({"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False})


def conclude() -> list[str]:
    """Returns the files' addresses."""
    if cause := _list_failure():
        raise failure(cause)
    outcomes, urls = _outcomes(), []
    for outcome in outcomes:
        log.info("%s", messages.line(outcome))
        if outcome.export and outcome.export.url:
            log.info("Its file: %s", outcome.export.url)
            urls.append(outcome.export.url)
    if bad := [outcome.request.id for outcome in outcomes if not outcome.is_good]:
        raise failure(f"{messages.headline(outcomes)}. These did not: {', '.join(bad)}")
    return list(dict.fromkeys(urls))


def _defined(conn_id: str, what: str) -> str:
    try:
        BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise AirflowSkipException(f"No {what} was sent: the Airflow connection '{conn_id}' is not defined.") from None
    return conn_id


def _left_by(task_id: str, key: str = "return_value") -> list[Any]:
    """Returns the XCom value of each instance of the task that pushed one."""
    return [value for value in get_current_context()["ti"].xcom_pull([task_id], key=key) if value is not None]


def _list_failure() -> str | None:
    if _left_by("read_requests"):
        return None
    return next(iter(_left_by("read_requests", _LIST_FAILURE)), f"The list was not read. {NO_RESULT}")


def _requests() -> list[Request]:
    return [Request(**each) for requests in _left_by("read_requests") for each in requests]


def _exports() -> list[Export]:
    return [Export(**each) for exports in _left_by("request.export", _EXPORTS) for each in exports]


def _outcomes() -> list[Outcome]:
    return outcomes_of(_requests(), _exports(), dict(_left_by("crawl", CRAWL)))
