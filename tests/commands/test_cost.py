"""What `doctor` says of the hours for which a config keeps Redshift Serverless awake."""

import re

import pytest

from rowferry.airflow.connections import AirflowConnections
from tests.support.serverless import redshift_with


def cost_of(replica, env):
    done = replica.call("doctor", "--json", env=env)
    assert done.status == 0, done.text
    return next(check for check in done.json if check["name"] == "Cost")


# A month has 730 hours, and each waking costs a minute: one every 12 minutes is 61 hours.
@pytest.mark.parametrize(
    ("options", "top", "result", "words"),
    [
        ({}, {}, "ok", r"about 61 hours .* 61 for `follow`, which loads every 12 min; 0.5 for .*\$18\d.* about 0.5 h"),
        ({}, {"schedule": "*/5 * * * *"}, "ok", r"about 195 hours .*; 146 for scheduled runs"),  # they meet hourly
        ({}, {"schedule": "* * * * *"}, "warning", r"about 730 hours .*\$2,190.* rarer `schedule`"),
        ({"mode": "replace"}, {"schedule": "*/2 * L * *"}, "ok", r"about 12 hours"),
        ({}, {"max_lag": "1m", "schedule": None}, "warning", r"about 730 hours .* Raise `max_lag`"),
        (
            {"mode": "upsert", "cursor": "upd", "verify_schedule": "30 */2 * * *"},
            {"schedule": "0 9-17 * * mon-fri", "timezone": "Asia/Kolkata"},
            "ok",
            r"about 9.3 hours a month: 3.3 for scheduled runs; 6.1 for verifications\.",
        ),
    ],
)
def test_it_counts_follow_the_schedules_and_the_verifications(orders, options, top, result, words):
    check = cost_of(orders.configure(**{"mode": "binlog"} | options, top=top), redshift_with(is_serverless=True))
    assert check["result"] == result and re.search(words, check["message"]), check
    assert "This assumes that every load has changes" in check["message"]


def test_on_a_provisioned_cluster_it_says_how_to_declare_serverless(orders):
    assert "`is_serverless: true`" in cost_of(orders, None)["message"]


@pytest.mark.parametrize(
    ("address", "is_serverless"),
    [
        ("group.123456789012.eu-west-1.redshift-serverless.amazonaws.com", True),
        ("group.123456789012.cn-north-1.Redshift-Serverless.amazonaws.com.cn", True),
        ("redshift-serverless.abc123.eu-west-1.redshift.amazonaws.com", False),
        ("warehouse.example.com", False),
        ("warehouse.example.com?is_serverless=True", True),
        ("warehouse.example.com?is_serverless=false", False),
        ("warehouse.example.com?serverless_work_group=group", True),
    ],
)
def test_the_kind_of_warehouse_is_read_from_the_connection(monkeypatch, address, is_serverless):
    """No command is run, since it would go on to connect."""
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", f"redshift://{address}")
    assert AirflowConnections().is_serverless("warehouse") is is_serverless
