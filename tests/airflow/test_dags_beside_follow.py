"""A config's DAGs leave alone what is paused, and what `follow` has done."""

from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.usefixtures("nps")


@pytest.mark.parametrize("options", [{"cursor": "created_at"}, {"mode": "binlog"}], ids=str)
def test_the_tasks_of_a_paused_table_are_skipped(dags, replica, options):
    for dag in dags.from_config({"nps": options | {"paused": True}}).values():
        assert {each.state for each in dags.run(dag).get_task_instances()} == {"skipped"}
    assert replica.warehouse.columns("nps") == []


def test_a_scheduled_verification_is_skipped_if_one_has_ended_since_its_time(dags, replica, monkeypatch):
    from airflow.models import dagrun

    dag, create = dags.from_config({"nps": {"mode": "binlog"}})["verify"], dagrun.DagRun.__init__
    replica.run()
    replica.verify()
    for hours, state in ((1, "skipped"), (0, "success")):
        # `dag.test()` makes only manual runs.
        tick = {"run_type": "scheduled", "run_after": datetime.now(UTC) - timedelta(hours=hours)}
        monkeypatch.setattr(dagrun.DagRun, "__init__", lambda self, tick=tick, **given: create(self, **given | tick))
        assert [each.state for each in dags.run(dag).get_task_instances()] == [state]
