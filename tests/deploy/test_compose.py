"""No Docker engine is needed: the files are checked against their schemas, and their commands against the sandbox's."""

import json
import re
import subprocess
import sys
from pathlib import Path

import boto3
import pytest
import yaml

from rowferry.sandbox import airflow_services, mysql_server
from rowferry.sandbox.processes import HOST, free_port
from rowferry.sandbox.standin import __main__ as standin

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
SERVICES = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["services"]
WORKFLOW = ROOT / ".github" / "workflows" / "ci.yaml"


def variables(file):
    return dict(re.findall(r"^#?(\w+)='?(.*?)'?$", (ROOT / file).read_text(), re.MULTILINE))


def connection(name):
    return json.loads(variables(".env.sandbox")[f"AIRFLOW_CONN_{name}_DEFAULT"])


@pytest.mark.parametrize(("schema", "file"), [("compose-spec", "docker-compose.yaml"), ("github-workflows", WORKFLOW)])
def test_the_file_follows_its_schema(schema, file):
    command = [BIN / "check-jsonschema", "--builtin-schema", f"vendor.{schema}", ROOT / file]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_workflow_calls_the_ci_script():
    assert {"run": ".ci/run"} in yaml.safe_load(WORKFLOW.read_text())["jobs"]["test"]["steps"]


def test_images_are_pinned_to_a_release():
    images = [service["image"] for service in SERVICES.values() if "build" not in service]
    images += re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert [image for image in images if not re.fullmatch(r"\w+:(\d+\.\d+\.\d+|15\.\d+)(-[a-z-]+)?", image)] == []
    assert SERVICES["mysql"]["image"].startswith("mysql:8.4.")


def test_ports_are_published_on_loopback_only():
    assert {port.split(":")[0] for service in SERVICES.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert not any("network_mode" in service for service in SERVICES.values())


def test_every_lasting_service_has_a_health_check_and_is_awaited_by_it():
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == ["migrate"]
    for service in SERVICES.values():
        for name, wait in service.get("depends_on", {}).items():
            assert wait["condition"] == ("service_completed_successfully" if name == "migrate" else "service_healthy")
            assert SERVICES[name].get("profiles") in (None, service.get("profiles"))


def test_airflow_runs_the_commands_that_the_sandbox_runs():
    expected = {each: [each, *airflow_services._ARGUMENTS.get(each, [])] for each in airflow_services.COMPONENTS}
    expected |= {"migrate": ["db", "migrate"], "worker": ["celery", "worker", "--skip-serve-logs"]}
    commands = {name: service.get("command", [None]) for name, service in SERVICES.items()}
    assert {name: command[1:] for name, command in commands.items() if command[0] == "airflow"} == expected


def test_mysql_logs_as_the_sandboxs_does():
    unneeded = {"--server-id=1", "--mysqlx=OFF"}
    assert set(SERVICES["mysql"]["command"]) == {*mysql_server._BINARY_LOG, *mysql_server._MYSQL_ONLY} - unneeded


def test_the_connections_lead_to_the_services(monkeypatch):
    command, data = SERVICES["redshift"]["command"], SERVICES["redshift-data"]["environment"]
    assert command[:3] == ["python", "-m", standin.__package__]
    monkeypatch.setattr(sys, "argv", command[2:])
    given, redshift, mysql = standin._arguments(), connection("REDSHIFT"), connection("MYSQL")
    assert (redshift["host"], redshift["port"], redshift["schema"]) == ("redshift", given.port, given.database)
    assert given.postgres_host == "redshift-data"
    assert redshift["login"] == given.postgres_user == data["POSTGRES_USER"]
    assert redshift["password"] == SERVICES["redshift"]["environment"]["PGPASSWORD"] == data["POSTGRES_PASSWORD"]
    assert connection("AWS")["extra"]["endpoint_url"] == given.s3_endpoint == "http://s3:5000"
    assert mysql["password"] == SERVICES[mysql["host"]]["environment"]["MYSQL_ROOT_PASSWORD"]


def test_the_env_file_replaces_every_sandbox_value():
    assert variables(".env.sandbox").keys() <= variables(".env.example").keys()
    assert SERVICES["scheduler"]["env_file"] == [".env.sandbox", {"path": ".env", "required": False}]
    assert variables(".env.example").keys().isdisjoint(SERVICES["scheduler"]["environment"])  # which would win
    for name, value in variables(".env.example").items():
        assert not name.startswith("AIRFLOW_CONN_") or json.loads(value)["conn_type"]


def test_motos_health_check_makes_the_bucket_and_keeps_its_objects(sandbox):
    port, bucket = str(free_port()), variables(".env.sandbox")["ROWFERRY_BUCKET"]
    program, *arguments = (each.replace("0.0.0.0", HOST).replace("5000", port) for each in SERVICES["s3"]["command"])
    check = [each.replace("5000", port) for each in SERVICES["s3"]["healthcheck"]["test"][1:]]
    sandbox.processes.start("compose-s3", [str(BIN / program), *arguments])
    try:
        sandbox.processes.wait_until("compose-s3", lambda: subprocess.run(check).returncode == 0)
        s3 = boto3.client("s3", endpoint_url=f"http://{HOST}:{port}")
        s3.put_object(Bucket=bucket, Key="k", Body=b"kept")
        subprocess.run(check, check=True)
        assert s3.get_object(Bucket=bucket, Key="k")["Body"].read() == b"kept"
    finally:
        sandbox.processes.stop(["compose-s3"], grace_seconds=0)


def test_no_password_is_part_of_the_buckets_name_since_airflow_would_mask_it_in_logs():
    bucket = variables(".env.sandbox")["ROWFERRY_BUCKET"]
    assert [name for name in ("MYSQL", "REDSHIFT", "AWS") if connection(name)["password"] in bucket] == []
