"""Installed away from the checkout, rowferry runs the demo in an empty folder."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import tomllib
import venv
from pathlib import Path

import psutil
import pytest

from tests.support.calling import rowferry

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).resolve().parents[1]
BUILD_INPUTS = (
    "pyproject.toml",
    "setup.py",
    "MANIFEST.in",
    "README.md",
    "LICENSE",
    "src",
    "dags",
    "sql",
    "iam",
    "scripts",
)
LONG = bool(os.environ.get("ROWFERRY_LONG"))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def build_wheel(folder, **environment):
    source, built = folder / "source", shutil.ignore_patterns("__pycache__", "*.egg-info", "*.so")
    source.mkdir()
    for path in map(CHECKOUT.joinpath, BUILD_INPUTS):
        shutil.copytree(path, source / path.name, ignore=built) if path.is_dir() else shutil.copy(path, source)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    run(source / "scripts" / "build-wheel", folder, env=os.environ | {"PATH": path} | environment)
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


def new_environment(folder):
    venv.create(folder / "venv", with_pip=True)
    return folder / "venv" / "bin" / "python", next((folder / "venv").glob("lib/*/site-packages"))


def test_the_wheel_suits_every_later_python_and_other_machines(wheel):
    assert re.search(r"-cp311-abi3-(manylinux|macosx)", wheel.name)


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="Needs an older Python to run the wheel.")
def test_a_wheel_made_under_python_3_13_runs_where_its_tag_says(tmp_path):
    """All that the building Python gives to the wheel is its headers."""
    asking = ["env", "PYENV_VERSION=3.13", "python3.13", "-c", "import sysconfig as s; print(s.get_path('include'))"]
    headers = Path(subprocess.run(asking, capture_output=True, text=True).stdout.strip())
    if not (headers / "Python.h").exists():
        pytest.skip("Needs Python 3.13 with its headers.")
    shutil.unpack_archive(build_wheel(tmp_path, CFLAGS=f"-I{headers}"), tmp_path / "unpacked", "zip")

    program = "from rowferry.binlog import _decoder; print(_decoder.__file__); _decoder.new(b'', None)"
    done = subprocess.run(
        [sys.executable, "-c", program],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "unpacked")},
    )

    assert done.stdout.startswith(str(tmp_path / "unpacked"))
    # The wrong build gives a SystemError before it reads the description.
    assert done.stderr.endswith("ValueError: The description of the tables is invalid.\n")


def test_no_extension_relies_on_immortal_objects():
    """In the headers of Python 3.12 and of early 3.13, these macros leave out a reference that 3.11 counts."""
    assert [
        path.name for path in CHECKOUT.glob("src/rowferry/*/native/*.[ch]") if "Py_RETURN_" in path.read_text()
    ] == []


def test_demo_runs_from_the_wheel_and_leaves_nothing_behind(wheel, tmp_path):
    """The new environment borrows this one's libraries, which saves downloading Airflow."""
    python, packages = new_environment(tmp_path)
    run(python, "-m", "pip", "install", "--no-deps", "--no-index", wheel, env=os.environ | {"CC": "false"})
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    check_demo(python, packages, tmp_path)


@pytest.mark.skipif(not LONG, reason="downloads Airflow twice: make test-install")
@pytest.mark.parametrize("origin", ["git", "wheel"])
def test_plain_pip_installs_all_that_the_demo_needs(wheel, tmp_path, origin):
    python, packages = new_environment(tmp_path)
    url = f"git+file://localhost{CHECKOUT}" if origin == "git" else wheel.as_uri()
    began = time.monotonic()
    installed = run(python, "-m", "pip", "install", "--no-cache-dir", f"rowferry[sandbox] @ {url}", cwd=tmp_path)
    print(f"\npip took {time.monotonic() - began:.0f} s from {origin}")
    assert not re.search(r"multiple versions of (aiobotocore|boto|s3fs)", installed.stdout)  # there are thousands
    check_demo(python, packages, tmp_path)


def check_demo(python, packages, tmp_path):
    empty, scratch = tmp_path / "empty", tmp_path / "scratch"
    empty.mkdir()
    scratch.mkdir()
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"TMPDIR": str(scratch), "COLUMNS": "80", "ROWFERRY_PROD_DATABASE": "not_for_the_demo"}
    where = run(python, "-c", "from rowferry.shipped import shipped_path; print(shipped_path())", cwd=empty, env=env)
    assert Path(where.stdout.strip()) == packages.resolve() / "rowferry" / "_shipped"

    demo = run(python.with_name("rowferry"), "demo", cwd=empty, env=env)

    tables = re.findall(r"^ *\S+ +([\d,]+) +\S+ +([\d,]+) +equal *(\w*)", demo.stdout, re.MULTILINE)
    assert len(tables) == 8 and all(here == there != "0" for here, there, _ in tables)
    assert [verdict for _, _, verdict in tables].count("match") == 6
    assert "Net Promoter Score" in demo.stdout and "Every copy equals its source" in demo.stdout
    assert not demo.stderr
    assert not list(empty.iterdir()) and not list(scratch.glob("rowferry*"))
    left = [
        each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get("TMPDIR") == str(scratch)
    ]
    assert not left


def test_the_command_prints_its_version():
    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    done = rowferry("--version")
    assert (done.status, done.out) == (0, f"rowferry {declared}\n")
