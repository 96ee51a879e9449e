"""What README.md and docs/ show is real: configs load, commands parse, links resolve, and marked blocks run.

`<!-- sandbox -->` on the line before a block has it run. A page's marked blocks run in order in one shell, in a new
folder that has dags/ and sql/, with a fresh sandbox's variables set.
`<!-- sandbox: FILE -->` saves the block under that name instead.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest
import typer
import yaml

from rowferry.cli import build_app
from rowferry.config import Config, parse_model
from rowferry.config.schema import json_schema
from rowferry.config.tables import TableOptions
from rowferry.export.config import ExportConfig
from rowferry.sandbox.instance import Sandbox

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^(?: *<!-- (sandbox)(?:: (\S+))? -->\n+)?( *)```(\w*)\n(.*?)^ *```$", re.M | re.S)
SHELLS = ("sh", "bash", "shell", "console")
# What a fragment of a config is taken to be part of.
REST = {
    "name": "docs",
    "source": {"database": "db"},
    "staging": {"bucket": "bucket"},
    "target": {"schema": "raw"},
    "tables": {"t": {"cursor": "at"}},
}
CLI = typer.main.get_command(build_app())
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@dataclass
class Block:
    language: str
    text: str
    in_sandbox: bool
    file: str


def blocks(page):
    return [
        Block(language, re.sub(f"(?m)^{indent}", "", text), bool(mark), file)
        for mark, file, indent, language, text in FENCE.findall(page.read_text())
    ]


def prose(page):
    return FENCE.sub("", page.read_text())


def as_whole_config(document):
    """None for YAML of another kind."""
    if not isinstance(document, dict):
        return None
    if document.keys() & TableOptions.model_fields.keys() - json_schema()["properties"].keys():
        return REST | {"tables": {"t": {"cursor": "at"} | document}}
    if document.keys() & json_schema()["properties"].keys():
        merged = {key: REST[key] | document[key] for key in ("source", "staging", "target") if key in document}
        return document if "name" in document else REST | document | merged
    return None


@each_page
def test_the_configs_load_and_fit_the_schema(page):
    for block in (block for block in blocks(page) if block.language == "yaml"):
        document = json.loads(json.dumps(yaml.safe_load(block.text), default=str))
        if "lake" in (document or ()):
            parse_model(block.text, page.name, ExportConfig)
        elif whole := as_whole_config(document):
            parse_model(block.text if whole is document else json.dumps(whole), page.name, Config)
            jsonschema.validate(whole, json_schema())


def calls_in(script):
    """The arguments of each call of `rowferry`, also behind `docker compose exec`, a prompt or `$(`."""
    start = r"(?:^|\$\(|&&|;|\||\bexec [\w-]+ )[ $]*(?:\w+=\S+ )*(?:\S*/)?rowferry "
    calls = re.findall(start + r"((?:[^\n;&|<>()'\"#]|'[^']*'|\"[^\"]*\")*)", script.replace("\\\n", " "), re.M)
    return [shlex.split(call) for call in calls]


def command_of(words):
    command, words = CLI, list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"there is no command '{words[0]}'"
        command = command.commands[words.pop(0)]
    return command, words


def assert_parses(words):
    command, arguments = command_of(words)
    if "--help" not in arguments:
        command.make_context("rowferry", [re.sub(r"^\$?DAY$", "2026-01-31", each) for each in arguments])


@each_page
def test_the_commands_parse(page):
    for block in (block for block in blocks(page) if block.language in SHELLS):
        for words in calls_in(block.text):
            assert_parses(words)
    # A sentence names a command without all that it needs, so only what it does name is checked.
    for mention in re.findall(r"`rowferry ([^`]+)`", prose(page)):
        command, arguments = command_of(re.sub(r"[][]|\\?\|\S+", "", mention).split())
        known = {"--help", *(name for option in command.params for name in (*option.opts, *option.secondary_opts))}
        assert {each.split("=")[0] for each in arguments if each.startswith("-")} <= known, mention


@pytest.mark.parametrize("line", ["rowferry runn c.yaml", "A=1 rowferry run c.yaml --day 1", 'eval "$(rowferry run)"'])
def test_a_wrong_command_would_be_noticed(line):
    (words,) = calls_in(line)
    with pytest.raises(Exception, match=r"no command|No such option|Missing"):
        assert_parses(words)


def test_the_reference_has_every_command_and_option():
    def missing(command, path):
        if hasattr(command, "commands"):
            return [each for name, inner in command.commands.items() for each in missing(inner, [*path, name])]
        names = [max(option.opts, key=len) for option in command.params if option.opts[0].startswith("-")]
        return [each for each in (" ".join(path), *names) if each not in reference]

    reference = (ROOT / "docs" / "commands.md").read_text()
    assert missing(CLI, ["rowferry"]) == []


@each_page
def test_the_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", prose(target), re.M) if anchor and target.is_file() else []
        anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(block.in_sandbox for block in blocks(page))], ids=lambda page: page.name
)
@pytest.mark.slow
def test_the_sandbox_commands_run(page, tmp_path):
    script = []
    for block in (block for block in blocks(page) if block.in_sandbox):
        script.append(f"printf %s {shlex.quote(block.text)} > {block.file}" if block.file else block.text)
    (tmp_path / "dags").symlink_to(ROOT / "dags")
    (tmp_path / "sql").symlink_to(ROOT / "sql")
    sandbox = Sandbox(tmp_path / ".sandbox")  # a fresh one, as a reader has, since pages use fixed names
    try:
        sandbox.up()
        env = os.environ | sandbox.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        shell = ["bash", "-euxo", "pipefail", "-c", "\n".join(script)]
        done = subprocess.run(shell, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    finally:
        sandbox.down(keep_data=False)
    assert done.returncode == 0, done.stdout + done.stderr
