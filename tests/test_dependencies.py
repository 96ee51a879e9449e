"""What we ask of other packages: versions that MWAA has, only what replication needs, and few private parts."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rowferry import extras
from rowferry.airflow.factory import load_dags
from rowferry.errors import ConfigError

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CORE = {canonicalize_name(each.name): each for each in map(Requirement, PROJECT["dependencies"])}
SOURCES = [*(ROOT / "src").rglob("*.py"), *(ROOT / "dags").rglob("*.py")]
# From the constraints of MWAA's image for Airflow 3.3.1.
ON_MWAA = {
    "apache-airflow": "3.3.1",
    "apache-airflow-providers-amazon": "9.34.0",
    "apache-airflow-providers-mysql": "6.6.1",
    "apache-airflow-providers-smtp": "3.0.3",
    "apache-airflow-providers-standard": "1.17.0",
    "croniter": "6.2.4",
    "more-itertools": "11.1.0",
    "mysqlclient": "2.2.8",
    "pyarrow": "25.0.0",
    "pydantic": "2.13.4",
    "pyyaml": "6.0.3",
    "redshift-connector": "2.1.16",
    "rich": "14.3.4",
    "tenacity": "9.1.4",
    "typer": "0.27.1",
}
WITHOUT_OPTIONAL_PACKAGES = """
import sys

class Without:
    def find_spec(name, *_):
        if name in ("numpy", "pandas", "s3fs", "aiobotocore", "slack_sdk", "moto"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Without)
from rowferry.airflow.factory import load_dags
from rowferry.cli import main

assert load_dags(sys.argv[2])
main()
"""


def test_the_core_takes_the_versions_that_mwaa_has_and_no_extras():
    assert CORE.keys() - ON_MWAA.keys() == {"prometheus-client", "pytimeparse", "sqlglot"}  # no constraint is known
    assert [name for name, version in ON_MWAA.items() if version not in CORE[name].specifier] == []
    assert [name for name, each in CORE.items() if each.extras] == []


@pytest.mark.parametrize(("name", "untested"), [("apache-airflow", "3.4.0"), ("mysqlclient", "2.4.0")])
def test_a_library_whose_insides_we_know_has_an_upper_bound(name, untested):
    assert untested not in CORE[name].specifier


def nodes(path):
    return ast.walk(ast.parse(path.read_text()))


def is_public(module):
    if module.startswith("airflow.sdk"):
        return "execution_time" not in module
    return module.partition(".")[0] != "airflow" or module.startswith("airflow.providers.")


def test_only_one_package_imports_the_insides_of_airflow():
    importers = {
        path.parent.relative_to(ROOT).as_posix()
        for path in SOURCES
        for node in nodes(path)
        if (isinstance(node, ast.ImportFrom) and not is_public(node.module))
        or (isinstance(node, ast.Import) and not all(is_public(each.name) for each in node.names))
    }
    assert importers == {"src/rowferry/airflow_client/internals"}


@pytest.mark.parametrize(
    ("library", "users"),
    [
        ("airflow", {"airflow", "airflow_client", "producers", "sandbox"}),
        ("pandas", {"producers"}),
        ("MySQLdb", {"mysql", "sandbox"}),
        ("redshift_connector", {"redshift", "sandbox"}),
        ("sqlglot", {"binlog", "model", "sandbox", "takeover"}),
        ("botocore", {"staging", "redshift", "airflow", "sandbox"}),
    ],
)
def test_a_library_is_imported_only_where_it_belongs(library, users):
    package = ROOT / "src" / "rowferry"
    importers = {
        path.relative_to(package).parts[0]
        for path in package.rglob("*.py")
        for node in nodes(path)
        if isinstance(node, ast.Import | ast.ImportFrom)
        if (getattr(node, "module", None) or node.names[0].name).partition(".")[0] == library
    }
    assert importers and importers <= users


def test_the_only_private_attribute_in_use_is_the_one_that_the_architecture_page_names():
    documented = {"_asdict", "_fields", "_replace", "_exit"}
    assert {
        f"{path.name}: {ast.unparse(node)}"
        for path in SOURCES
        for node in nodes(path)
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.startswith("__")
        if node.attr not in documented and ast.unparse(node.value) not in ("self", "cls")
    } == {"link.py: connection._get_native_connection"}


def test_replication_and_its_dags_need_no_optional_package(replica, t):
    t.create().put_days(1)
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_OPTIONAL_PACKAGES, "run", replica.path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert replica.ids() == [1]


def test_slack_alerts_without_their_provider_are_refused_before_one_is_lost(replica, t, monkeypatch):
    t.create()
    replica.configure(top={"alerts": {"slack_conn_id": "chat"}})
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match="Install rowferry with its `slack` extra"):
        load_dags(replica.path)
    assert "`slack` extra" in replica.call("doctor").out


@pytest.mark.parametrize("workflow", sorted((ROOT / ".github" / "workflows").iterdir()), ids=lambda path: path.name)
def test_workflow_follows_githubs_schema(workflow):
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.github-workflows", workflow]
    done = subprocess.run(check, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
