"""workaudit-slim, really built and installed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PROGRAM = """
import sys, workaudit
from workaudit import *

effects = []
with Guard(sys.argv[1]) as guard:
    tool = guard.idempotent(key=["n"], name="tool")(lambda n: effects.append(n) or {"lines": [n]})
    assert tool(1) == tool(1) == {"lines": [1]} and len(effects) <= 1
Recorder(sys.argv[1] + ".events").published("job")
print("slim" if "workaudit_slim" in workaudit.__file__ else "full")
"""


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


@pytest.fixture
def python(tmp_path):
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    return tmp_path / "venv" / "bin" / "python"


@pytest.mark.slow
def test_it_is_light_and_does_no_harm_beside_the_full_package(python, tmp_path):
    def pip(action, *arguments):
        uv("pip", action, "--python", python, *arguments)

    def in_use():
        return subprocess.check_output([python, "-IB", "-c", PROGRAM, tmp_path / "guard.db"], text=True).strip()

    pip("install", "--constraint", ROOT / "requirements.txt", "--reinstall-package", "workaudit-slim", ROOT / "slim")
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    assert len(list(site.glob("*.dist-info"))) <= 5
    assert sum(file.stat().st_size for file in site.rglob("*") if file.is_file()) < 4_000_000
    assert in_use() == "slim"

    def command(*arguments, program=None):
        program = program or [python.with_name("workaudit")]
        done = subprocess.run([*program, *arguments], capture_output=True, text=True, cwd=tmp_path, env=alone)
        return done.stdout + done.stderr

    alone = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    assert "1 completed call" in command("guard", "list", "guard.db", "--state", "completed")
    assert "no keys start with" in command(
        "guard", "resolve", "guard.db", "0" * 8, "--as=failed", "--by=a", "--reason=b"
    )
    assert "Pruned 0" in command("guard", "prune", "guard.db", "--older-than=1d", program=(python, "-m", "workaudit"))
    assert "its `mcp` extra" in command("guard", "proxy", "guard.db", "--", "server")
    assert "the light install has only" in command("audit")
    assert "version" in command("--version")
    assert "Commands:\n  guard" in command("--help")
    typed = "import workaudit; reveal_type(workaudit.Guard('g').idempotent(key=['n'])(chr)(1))"
    checked = command("--python-executable", python, "-c", typed, program=(sys.executable, "-m", "mypy"))
    assert re.search(r'Revealed type is "(builtins\.)?str"\nSuccess', checked), checked

    for full in ([ROOT], ["--editable", ROOT]):
        pip("install", "--no-deps", "--reinstall-package", "workaudit", *full)
        assert in_use() == "full"
        pip("uninstall", "workaudit")
        assert in_use() == "slim"

    pip("install", "--no-deps", ROOT)
    pip("uninstall", "workaudit-slim")
    assert in_use() == "full"


@pytest.mark.slow
def test_its_proxy_needs_only_the_extra(python, tmp_path):
    pinned = ("--constraint", ROOT / "requirements.txt", "--reinstall-package", "workaudit-slim")
    uv("pip", "install", "--python", python, *pinned, f"{ROOT / 'slim'}[mcp]")
    server = "from mcp.server.mcpserver import MCPServer as S\ns = S('a')\n@s.tool()\ndef pay(id: str): pass\ns.run()"
    command = [python, "-I", "-m", "workaudit", "guard", "proxy", "guard.db", "--", python, "-c", server]
    assert "--tool pay=id" in subprocess.check_output(command, text=True, cwd=tmp_path)
