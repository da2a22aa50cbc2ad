"""`workaudit guard proxy` between a host and a server in TypeScript, both on the official SDK."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

import local_servers
from harness import process as run_program

pytestmark = pytest.mark.slow

PACKAGES = Path(sys.prefix) / "mcp-node" / "node_modules"
NEWEST = "2026-07-28"
REFUND = ("--tool", "refund=order_id", "--ignore", "refund=memo")
WHO = ("--by", "ana", "--reason", "checked the ledger")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    node = local_servers.program("node", "nodejs")
    if not PACKAGES.is_dir():
        raise local_servers.NotInstalledError("the MCP SDK is not installed: make .venv/mcp-node-installed")
    folder = tmp_path_factory.mktemp("typescript")
    (folder / "node_modules").symlink_to(PACKAGES)
    for name in ("host", "server"):
        shutil.copy(Path(__file__).with_name("typescript") / f"{name}.ts", folder / f"{name}.mts")
    options = ["--noCheck", "--noResolve", "--target", "es2022", "--module", "nodenext", "host.mts", "server.mts"]
    subprocess.run([node, PACKAGES / "typescript" / "bin" / "tsc", *options], cwd=folder, check=True)
    return {name: [node, str(folder / f"{name}.mjs")] for name in ("host", "server")}


class Host:
    def __init__(self, process):
        self._process, self._lines, self._answers, self._count = process, queue.Queue(), {}, 0
        threading.Thread(
            target=lambda: [*map(self._lines.put, process.stdout), self._lines.put("")], daemon=True
        ).start()
        self.proxy = self.answer("pid")

    def start(self, method, params=None, request=None):
        self._count += 1
        request = request or str(self._count)
        print(
            json.dumps({"id": request, "method": method, "params": params or {}}), file=self._process.stdin, flush=True
        )
        return request

    def answer(self, request):
        while request not in self._answers:
            line = json.loads(self._lines.get(timeout=300))
            self._answers[line["id"]] = line["answer"]
        return self._answers[request]

    def start_refund(self, order, memo="", amount=5):
        return self.start(
            "callTool", {"name": "refund", "arguments": {"order_id": order, "amount": amount, "memo": memo}}
        )

    def refund(self, *arguments, **more):
        return text(self.answer(self.start_refund(*arguments, **more)))


def text(answer):
    return answer.get("error") or "\n".join(part["text"] for part in answer["content"])


class Scene:
    def __init__(self, built, folder, stack, wait_until):
        self._built, self.folder, self._stack, self._wait_until = built, folder, stack, wait_until
        self.store, self.server = folder / "guard.db", [*built["server"], str(folder)]
        self.proxy = [sys.executable, "-m", "workaudit", "guard", "proxy", str(self.store)]

    def _start(self, command, **variables):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        process = subprocess.Popen(command, env=os.environ | {"TOKEN": "hunter2"} | variables, **pipes)
        self._stack.callback(process.stdout.close)
        self._stack.callback(process.wait, 120)
        self._stack.callback(process.stdin.close)
        return process

    def host(self, *options, version="legacy", **variables):
        command = [*self.proxy, *(options or REFUND)]
        if self.server[0].startswith("http"):
            command += ["--header", "Authorization: Bearer ${TOKEN}"]
        return Host(self._start([*self._built["host"], version, *command, "--", *self.server], **variables))

    def direct_host(self, version):
        return Host(self._start([*self._built["host"], version, *self._built["server"], self.folder]))

    def listen(self, port):
        process = self._start([*self._built["server"], self.folder, str(port)])
        self._stack.callback(process.kill)
        assert process.stdout.readline() == "listening\n"
        self.server = [f"http://127.0.0.1:{port}/mcp"]
        return process

    def stalled_server(self):
        self._wait_until((marker := self.folder / "stalled").exists)
        pid = int(marker.read_text())
        marker.unlink()
        return pid

    def go(self):
        (self.folder / "go").touch()

    def ledger(self):
        return (self.folder / "ledger").read_text().split()


@pytest.fixture
def scene(built, tmp_path, wait_until):
    (tmp_path / "ledger").touch()
    with ExitStack() as stack:
        yield (scene := Scene(built, tmp_path, stack, wait_until))
        scene.go()


@pytest.mark.parametrize("version", ["legacy", NEWEST])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_each_action_runs_once_and_all_else_passes_through(scene, transport, version, wait_until, command):
    if transport == "http":
        scene.listen(local_servers.free_port())
    host, direct = scene.host(version=version), scene.direct_host(version)

    # Before the host has listed any tool.
    first = host.answer(host.start_refund("a", "Sorry"))
    assert text(first) == "receipt-a-main"
    again = host.answer(host.start_refund("a", "We apologise"))
    assert text(again).startswith("receipt-a-main\nReplay: refund was not run again")
    assert (again["structuredContent"], again["_meta"]["workaudit/replayed"]) == (first["structuredContent"], True)
    assert "a different amount" in host.refund("a", amount=6)
    assert "how order_id is written" in host.refund("A ")

    for method, params in [
        ("listTools", None),
        ("listResources", None),
        ("readResource", {"uri": "billing://policy"}),
        ("readResource", {"uri": "billing://absent"}),
        ("getPrompt", {"name": "apologise"}),
    ]:
        assert host.answer(host.start(method, params)) == direct.answer(direct.start(method, params))
    search = host.start("callTool", {"name": "search", "arguments": {}})
    assert host.answer(f"progress of {search}") == {"progress": 1}
    host.start("cancel", request=search)
    # Over HTTP this server keeps no session, so only the newest protocol can reach a request to cancel it.
    if (transport, version) != ("http", "legacy"):
        wait_until((scene.folder / "cancelled").exists)

    assert 'amount does not meet type: "integer"' in host.refund("corrected", amount="lots")
    assert host.refund("corrected") == "receipt-corrected-main"
    failed = host.refund("failed", "fail after")
    assert failed.startswith("Outcome unknown")
    assert failed.endswith("The bank did not answer")
    assert host.refund("failed").startswith("Outcome unknown")

    # The host gives up on a reply.
    lost = host.start_refund("lost", "stall after")
    scene.stalled_server()
    assert host.answer(f"progress of {lost}") == {"progress": 1}
    host.start("cancel", request=lost)
    assert host.refund("lost").startswith("Outcome unknown")

    at_once = [host.start_refund("both", "stall before"), host.start_refund("both", "stall before")]
    scene.stalled_server()
    scene.go()
    answers = sorted(text(host.answer(request)) for request in at_once)
    assert [(answer[:17], "Replay" in answer) for answer in answers] == [("receipt-both-main", n) for n in (0, 1)]
    assert scene.ledger() == ["a", "corrected", "failed", "lost", "both"]

    _, listed = command("guard", "list", scene.store, "--json")
    (key,) = [call["key"] for call in map(json.loads, listed.splitlines()) if "failed" in call["label"]]
    command("guard", "resolve", scene.store, key, "--as", "completed", "--result", '{"receipt": "r-9"}', *WHO)
    assert host.answer(host.start_refund("failed"))["structuredContent"] == {"receipt": "r-9"}
    assert b"hunter2" not in b"".join(file.read_bytes() for file in scene.folder.glob("guard.db*"))


@pytest.mark.parametrize("victim", ["proxy", "server", "http server"])
def test_a_kill_before_or_after_the_effect_repeats_nothing(scene, victim, wait_until):
    port = local_servers.free_port()
    listening = victim == "http server" and scene.listen(port)
    options = (*REFUND, "--lease", "2") if victim == "proxy" else REFUND
    host = scene.host(*options)
    assert host.refund("done") == "receipt-done-main"
    for order in ("before", "after"):
        request = host.start_refund(order, f"stall {order}")
        server = scene.stalled_server()
        os.kill(host.proxy if victim == "proxy" else server, signal.SIGKILL)
        assert text(host.answer(request)).startswith("Connection closed" if victim == "proxy" else "Outcome unknown")
        if listening:
            listening.wait()
            assert "error" in host.answer(host.start_refund(f"unsent-{order}"))
            listening = scene.listen(port)
            assert host.refund(f"unsent-{order}") == f"receipt-unsent-{order}-main"
        else:
            host = scene.host(*options)
        assert host.refund(order).startswith("Outcome unknown")
    assert "Replay" in host.refund("done")
    scene.go()
    if victim == "proxy":
        # The server outlives the proxy, and does what it was asked.
        wait_until(lambda: "before" in scene.ledger())
    done = sorted(order for order in scene.ledger() if not order.startswith("unsent"))
    assert done == (["after", "before", "done"] if victim == "proxy" else ["after", "done"])


def test_a_proxy_that_is_stopped_says_at_once_that_its_call_is_unknown(scene, capfd):
    host = scene.host(*REFUND, "--lease", "3600")
    request = host.start_refund("a", "stall after")
    scene.stalled_server()
    os.kill(host.proxy, signal.SIGTERM)
    assert text(host.answer(request)) == "Connection closed"
    assert "Traceback" not in capfd.readouterr().err
    assert run_program("workaudit", "guard", "list", scene.store).code == 1


def test_two_accounts_on_one_store_never_get_each_others_results(scene):
    assert scene.host(ACCOUNT="acme").refund("a") == "receipt-a-acme"
    refusal = scene.host(ACCOUNT="globex").refund("a")
    assert "acme" not in refusal
    assert "--scope ITS_NAME" in refusal
    for account in ("acme", "globex"):
        assert scene.host(*REFUND, "--scope", account, ACCOUNT=account).refund("b") == f"receipt-b-{account}"
    assert scene.ledger() == ["a", "b", "b"]


def test_harmless_errors_and_expiry(scene, wait_until):
    host = scene.host(*REFUND, "--harmless", "refund=More than the order", "--expires-after", "refund=0.001s")
    assert host.refund("a", amount=5000) == "More than the order's total"
    assert host.refund("a") == "receipt-a-main"
    wait_until(lambda: "Replay" not in host.refund("a"))
    assert scene.ledger() == ["a", "a"]


def test_a_renamed_tool_keeps_its_actions(scene, command):
    assert scene.host(*REFUND, "--name", "refund=pay_back").refund("a") == "receipt-a-main"
    assert 'pay_back order_id="a"' in command("guard", "list", scene.store, "--state", "all")[1]


def test_a_misspelt_name_leaves_nothing_unguarded(scene):
    assert "there is no tool 'refnd' to guard; there are: refund, search" in scene.host("--tool", "refnd=id").refund(
        "a"
    )
    assert scene.ledger() == []


def test_with_no_tool_it_suggests_the_lines(scene):
    listed = subprocess.check_output([*scene.proxy, "--", *scene.server], text=True)
    assert (
        "refund(order_id, amount, memo)\n    --tool refund=order_id --ignore refund=memo\nsearch()\n    only reads"
        in listed
    )
    assert not scene.store.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tool", "refund", "--", "server"], "TOOL=FIELD"),
        (["--ignore", "refund=memo", "--", "server"], "no --tool names refund"),
        ([*REFUND, "--expires-after", "refund=30", "--", "server"], "give the age a unit"),
        (["--header", "A: ${NOT_SET_ANYWHERE}", "--", "server"], "NOT_SET_ANYWHERE is not set"),
        (["--header", "A: b", "--", "server"], "--header goes with a URL"),
        ([*REFUND, "--", "./no-such-server"], "cannot reach the server"),
    ],
)
def test_mistakes_are_named(command, tmp_path, arguments, message):
    code, printed = command("guard", "proxy", tmp_path / "guard.db", *arguments)
    assert (code, message in printed) == (2, True), printed
