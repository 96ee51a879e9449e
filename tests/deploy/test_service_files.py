"""The systemd unit, the Compose service and the alert rules fit the real `follow`."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.test_docs import assert_parses

ROOT = Path(__file__).resolve().parents[2]
FOLLOW = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["services"]["follow"]


def test_the_unit_and_the_compose_service_call_follow():
    (line,) = re.findall(r"^ExecStart=(.*)", (ROOT / "deploy" / "rowferry-follow@.service").read_text(), re.M)
    for program, *words in (shlex.split(line), FOLLOW["command"]):
        assert (Path(program).name, words[0]) == ("rowferry", "follow")
        assert_parses(words)
    assert (ROOT / FOLLOW["command"][2]).is_file()


@pytest.mark.slow
def test_the_probe_passes_and_the_rules_use_only_what_is_served(replica, t, follow):
    t.create()
    replica.configure(mode="binlog")
    service = follow().until_states(ok=1)
    subprocess.run([each.replace("9464", str(service.port)) for each in FOLLOW["healthcheck"]["test"][1:]], check=True)
    (group,) = yaml.safe_load((ROOT / "deploy" / "prometheus-rules.yaml").read_text())["groups"]
    used, served = " ".join(rule["expr"] for rule in group["rules"]), service.get("/metrics")[1]
    assert set(re.findall(r"rowferry_\w+", used)) <= set(re.findall(r"# TYPE (\w+)", served))
    states = {state for listed in re.findall('state=~"(.*?)"', used) for state in listed.split("|")}
    assert states | {"ok", "paused"} == set(re.findall('state="(.*?)"', served))
