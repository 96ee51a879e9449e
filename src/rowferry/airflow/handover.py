"""Lets a load task find the batch that its DAG run staged. XCom carries the batch's location, never any rows."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

from airflow.sdk import Context
from pydantic import TypeAdapter

from rowferry.errors import ConfigError

_STAGED, _LOADED = "rowferry_batch", "rowferry_loaded"


@dataclass(frozen=True)
class Handover:
    address: str  # pairs an extract with its load: the user's S3 key, or a config's table
    bucket: str
    folder: str
    task_id: str
    map_index: int
    columns: list[dict[str, Any]] = field(default_factory=list)  # names and types, for lineage
    is_resumed: bool = False  # as in its batch


def announce(context: Context, address: str, bucket: str, folder: str, **more: Any) -> None:
    ti = context["ti"]
    ti.xcom_push(_STAGED, asdict(Handover(address, bucket, folder, ti.task_id, map_index(context), **more)))


def map_index(context: Context) -> int:
    index = context["ti"].map_index
    return -1 if index is None else index


def staged_upstream(context: Context) -> list[Handover]:
    extracts = _with_role(context["task"].get_flat_relatives(upstream=True), "extract")
    return TypeAdapter(list[Handover]).validate_python(_pull_all(context, extracts, _STAGED))


def choose(context: Context, staged: list[Handover], address: str) -> Handover | None:
    load, index = context["task"], map_index(context)
    tasks = context["dag"].task_dict
    groups = {group.group_id for group in load.iter_mapped_task_groups()}

    def is_in_other_copy_of_group(each: Handover) -> bool:
        shares_group = any(group.group_id in groups for group in tasks[each.task_id].iter_mapped_task_groups())
        return shares_group and each.map_index != index

    found = [each for each in staged if each.address == address and not is_in_other_copy_of_group(each)]
    # If a chain of tasks reuses one key, take the nearest upstream extract.
    earlier = {task_id for each in found for task_id in tasks[each.task_id].get_flat_relative_ids(upstream=True)}
    found = [each for each in found if each.task_id not in earlier]
    if len(found) > 1 and len({each.task_id for each in found}) == 1:
        found = [each for each in found if each.map_index == index] or found
    if len(found) > 1:
        names = ", ".join(sorted({each.task_id for each in found}))
        raise ConfigError(
            f"{len(found)} extracts of this run ({names}) staged rows for {address}, and a load takes one. Give each "
            "its own `s3_key` and load."
        )
    return found[0] if found else None


def release(context: Context, loaded: Handover, staged: list[Handover]) -> list[Handover]:
    """Marks this load as done, and returns the batches that no load of this run still needs."""
    ti, tasks, index = context["ti"], context["dag"].task_dict, map_index(context)
    # Push before checking, so that if two loads finish together, at least one sees that both are done.
    ti.xcom_push(_LOADED, {"instance": ti.task_id if index < 0 else f"{ti.task_id}_{index}", "folder": loaded.folder})
    current = {each.folder for each in staged}  # clearing a task leaves its old XCom in place until it starts

    @cache
    def is_done(load: str) -> bool:
        ending = {each["instance"] for each in _pull_all(context, [load], _LOADED) if each["folder"] in current}
        states = ti.get_task_states(dag_id=ti.dag_id, task_ids=[load], run_ids=[ti.run_id]).get(ti.run_id, {})
        return all(state in ("success", "skipped") or instance in ending for instance, state in states.items())

    return [each for each in staged if all(map(is_done, loads_after(tasks[each.task_id])))]


def loads_after(task: Any) -> list[str]:
    return _with_role(task.get_flat_relatives(upstream=False), "load")


def _with_role(tasks: Iterable[Any], role: str) -> list[str]:
    return sorted(
        task.task_id
        for task in tasks
        if getattr(task.operator_class if task.is_mapped else task, "rowferry_role", None) == role
    )


def _pull_all(context: Context, task_ids: list[str], key: str) -> list[Any]:
    """Returns the tasks' XCom values from every map index, in this run only."""
    return [each for each in context["ti"].xcom_pull(task_ids=task_ids, key=key) if each is not None]
