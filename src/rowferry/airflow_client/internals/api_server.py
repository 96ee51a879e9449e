"""What the page needs of Airflow's API server: who is logged in, and which configs the factory has parsed."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.configuration import conf
from airflow.models import DagModel, DagRun, Variable
from airflow.models.asset import AssetModel, TaskInletAssetReference
from airflow.models.errors import ParseImportError
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.session import create_session
from more_itertools import map_reduce
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from rowferry.airflow_client.ids import CONFIG_ASSETS
from rowferry.airflow_client.refused_logins import TaskConnections

_ONE_PARSE = timedelta(seconds=10)  # the DAGs of one file are stored within so long of each other
_NEVER = datetime.min.replace(tzinfo=UTC)


class ServerConnections(TaskConnections):
    variables = Variable  # the SDK's can be set only in a task


@dataclass(frozen=True)
class ParsedConfig:
    name: str
    dag_ids: frozenset[str]  # those that load it
    document: str | None  # None if it no longer parses


def readable_dags(user: GetUserDep) -> set[str]:
    """A FastAPI dependency, which refuses a request that has no login."""
    return get_auth_manager().get_authorized_dag_ids(user=user)


def login_url(next_path: str) -> str:
    """`next_path` is relative to Airflow's own address."""
    base = (conf.get("api", "base_url", fallback="") or "/").rstrip("/")
    return f"{urlsplit(base).path}/api/v2/auth/login?{urlencode({'next': f'{base}/{next_path}'})}"


def parsed_configs(readable: Collection[str]) -> list[ParsedConfig]:
    """Returns those of which some DAG is readable. A config's loads all have its asset as an inlet."""
    loaders = (
        select(AssetModel.name, DagModel)
        .join(TaskInletAssetReference, TaskInletAssetReference.asset_id == AssetModel.id)
        .join(DagModel, DagModel.dag_id == TaskInletAssetReference.dag_id)
        .where(AssetModel.name.startswith(CONFIG_ASSETS), TaskInletAssetReference.task_id == "load")
        .order_by(AssetModel.name, DagModel.dag_id)
    )
    parses = select(DagModel.fileloc, func.max(DagModel.last_parsed_time)).group_by(DagModel.fileloc)
    found = []
    with create_session() as session:
        errors, parsed_at = (
            session.scalars(select(ParseImportError)).all(),
            dict(session.execute(parses).tuples().all()),
        )
        for asset, dags in map_reduce(session.execute(loaders), itemgetter(0), itemgetter(1)).items():
            if any(dag.dag_id in readable for dag in dags):
                name = unquote(asset.removeprefix(CONFIG_ASSETS))
                found.append(_parsed(session, name, dags, errors, parsed_at))
    return list(filter(None, found))


def _parsed(
    session: Session,
    name: str,
    dags: Sequence[DagModel],
    errors: Sequence[ParseImportError],
    parsed_at: Mapping[str | None, Any],
) -> ParsedConfig | None:
    """Returns None for one that was removed. Airflow takes minutes to mark the DAGs that a file no longer makes."""
    made = [dag for dag in dags if dag.last_parsed_time and parsed_at[dag.fileloc] - dag.last_parsed_time < _ONE_PARSE]
    newest_first = made or sorted(dags, key=lambda dag: dag.last_parsed_time or _NEVER, reverse=True)
    load = next(filter(None, (_load_with_config(session, dag.dag_id) for dag in newest_first)), {})
    naming = rf"(^|[\s/\\]){re.escape(load.get('doc_rst') or '')}(:|,|$)"
    is_broken = load.get("doc_rst") and any(re.search(naming, each.stacktrace or "", re.M) for each in errors)
    dag_ids = frozenset(dag.dag_id for dag in made if not dag.is_stale)
    if dag_ids and load and not is_broken:
        return ParsedConfig(name, dag_ids, load["doc_json"])
    files = {(each.bundle_name, each.filename) for each in errors}
    is_broken = is_broken or any((dag.bundle_name, dag.relative_fileloc) in files for dag in made)
    return ParsedConfig(name, dag_ids, None) if is_broken else None


def has_run_since(dag_ids: Collection[str], moment: datetime) -> bool:
    with create_session() as session:
        ended = select(DagRun.id).where(DagRun.dag_id.in_(dag_ids), DagRun.end_date > moment).limit(1)
        return session.scalar(ended) is not None


def _load_with_config(session: Session, dag_id: str) -> dict[str, Any] | None:
    stored = SerializedDagModel.get(dag_id, session=session)
    tasks = (each["__var"] for each in (stored.data["dag"]["tasks"] if stored and stored.data else ()))
    return next((task for task in tasks if task["task_id"] == "load" and task.get("doc_json")), None)
