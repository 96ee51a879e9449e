"""What the page needs of Airflow's API server: who is logged in, and which configs the factory has parsed."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import unquote

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep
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


def parsed_configs(readable: Collection[str]) -> list[ParsedConfig]:
    """Returns those of which some DAG is readable. A config's loads all have its asset as an inlet."""
    loaders = (
        select(AssetModel.name, DagModel.dag_id, DagModel.is_stale)
        .join(TaskInletAssetReference, TaskInletAssetReference.asset_id == AssetModel.id)
        .join(DagModel, DagModel.dag_id == TaskInletAssetReference.dag_id)
        .where(AssetModel.name.startswith(CONFIG_ASSETS), TaskInletAssetReference.task_id == "load")
        .order_by(AssetModel.name)
    )
    found = []
    with create_session() as session:
        has_import_error = bool(session.scalar(select(func.count(ParseImportError.id))))
        for asset, dags in map_reduce(session.execute(loaders), lambda row: row.name).items():
            if not any(row.dag_id in readable for row in dags):
                continue
            dag_ids = frozenset(row.dag_id for row in dags if not row.is_stale)
            document = next(filter(None, (_document_in(session, dag_id) for dag_id in sorted(dag_ids))), None)
            if document or has_import_error:
                found.append(ParsedConfig(unquote(asset.removeprefix(CONFIG_ASSETS)), dag_ids, document))
    return found


def has_run_since(dag_ids: Collection[str], moment: datetime) -> bool:
    with create_session() as session:
        ended = select(DagRun.id).where(DagRun.dag_id.in_(dag_ids), DagRun.end_date > moment).limit(1)
        return session.scalar(ended) is not None


def _document_in(session: Session, dag_id: str) -> str | None:
    stored = SerializedDagModel.get(dag_id, session=session)
    tasks = stored.data["dag"]["tasks"] if stored and stored.data else ()
    return next(
        filter(None, (task["__var"].get("doc_json") for task in tasks if task["__var"]["task_id"] == "load")), None
    )
