"""The docs name every route, command, setting and finding code, and their examples run."""

import ast
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import typer

import clusterbook
from clusterbook import cli
from clusterbook.server.app import create_app
from clusterbook.server.settings import Settings
from tests.support.cases import ROOT
from tests.support.servers import Server, Terminal, require

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
SOURCES = list((ROOT / "app").rglob("*.py"))


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


MANUAL = "".join(file.read_text() for file in PAGES[1:])


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_finding_codes_are_exactly_those_in_the_code():
    code_positions = {"error": 0, "warning": 0, "refusal": 0, "BadValue": 0, "BadAddress": 0, "add": 1}
    codes = set()
    for source in SOURCES:
        for call in (node for node in ast.walk(ast.parse(source.read_text())) if isinstance(node, ast.Call)):
            position = code_positions.get(getattr(call.func, "attr", None) or getattr(call.func, "id", None))
            if position is not None and len(call.args) > position + 1:
                codes.add(str(getattr(call.args[position], "value", "")))
    codes = {code for code in codes if re.fullmatch("[a-z0-9_]+", code)}
    assert codes == set(re.findall(r"^\| `(\w+)` \|", page("findings"), re.MULTILINE))


def test_every_route_is_documented_with_its_parameters():
    for path, operations in create_app(None).openapi()["paths"].items():
        own = path.removeprefix("/api/v1")
        for method, operation in operations.items():
            spellings = "|".join(
                re.escape(text) for text in (own, re.sub("^/(clusters|profiles)", "/{kind}", own))
            )
            assert re.search(f"`{method.upper()} ({spellings})[?`]", MANUAL), (method, path)
            for parameter in operation.get("parameters", []):
                assert parameter["in"] != "query" or f"{parameter['name']}=" in MANUAL, (path, parameter)


def test_every_command_is_documented():
    commands = typer.main.get_command(cli.app).commands
    for name, command in commands.items():
        assert re.search(f"`{name}[ `]", MANUAL), name
        for inner in getattr(command, "commands", {}):
            assert f"`{name} {inner}" in MANUAL or (name == "profile" and inner in commands), (
                name,
                inner,
            )
    for option in commands["serve"].params:
        assert f"`{option.opts[0]}`" in page("operations")


def test_every_setting_and_exported_name_is_documented():
    settings = {f"CLUSTERBOOK_{name.upper()}" for name in Settings.model_fields}
    settings.update(*(re.findall(r"\bCLUSTERBOOK_[A-Z_]+", source.read_text()) for source in SOURCES))
    assert {name for name in settings if name not in MANUAL} == set()
    for name in clusterbook.__all__:
        assert getattr(clusterbook, name).__name__ == name
        assert re.search(rf"[`.]{name}`", page("api"))


def test_links_lead_somewhere():
    for file in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", file.read_text()):
            assert (file.parent / target).exists(), (file.name, target)


def test_the_commands_of_the_readme_and_the_python_example_run(tmp_path):
    require(find_spec("tensorflow"), "TensorFlow")
    with Server(tmp_path / "server") as server:
        user = Terminal(tmp_path / "home", server)
        (user.home / "examples").symlink_to(ROOT / "examples")
        (user.home / ".venv").symlink_to(Path(sys.executable).parents[1])
        set_up = r"^(make |export CLUSTERBOOK_TOKEN=|pip install).*"
        script = "trap 'jobs -p | xargs -r kill || true' EXIT\n" + re.sub(
            set_up, "", "".join(blocks(PAGES[0].read_text(), "sh")), flags=re.MULTILINE
        )
        script = script.replace("http://127.0.0.1:8422", server.url)
        for command in (["bash", "-euc", script], [sys.executable, "-c", *blocks(page("api"), "python")]):
            environment = user.environment | {
                "PATH": f"{Path(sys.executable).parent}:{user.environment['PATH']}"
            }
            result = subprocess.run(command, cwd=user.home, env=environment, capture_output=True, text=True)
            assert result.returncode == 0, result.stdout + result.stderr
        assert [item["name"] for item in user.json("list")] == ["bert", "demo", "resnet"]
        assert user.json("launches", "demo")[0]["task_count"] == 2
