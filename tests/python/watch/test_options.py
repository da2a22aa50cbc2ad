"""What `watch` refuses before it starts, whom its server answers, and the files that ship with it."""

import json
import re
import socket
import subprocess

import pytest
import yaml
from prometheus_client import CollectorRegistry

import local_servers
from harness import ROOT, workaudit
from webhook import TOKEN
from workaudit.cli.watched import config_to_watch
from workaudit.watch import server
from workaudit.watch.access import Access
from workaudit.watch.settings import Address

HOOK, QUEUE = f"json://127.0.0.1:9/{TOKEN}", f"redis://:{TOKEN}@127.0.0.1:9/0"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["watch"], "workaudit.yml does not exist"),
        (["watch", "rq"], "and its URL"),
        (["watch", QUEUE], "goes after its kind"),
        (["watch", "qr", QUEUE], "one of rq, celery"),
        (["watch", "rq", QUEUE, "--notify", HOOK, HOOK], "--notify goes before each"),
        (["watch", "rq", QUEUE, "--notify", f"slak://{TOKEN}"], "Notification URL 1 is not one"),
        (["watch", "rq", QUEUE, "--listen", "99999"], "listen takes a port"),
        (["watch", "rq", QUEUE, "--url", "ops.example.com"], "where people reach the page"),
        (["watch", "rq", QUEUE, "--every", "0"], "is not a span"),
        (["watch", "rq", QUEUE, "--broker", QUEUE], "--broker goes with `watch events STORE`"),
        (["watch", "bad.yml"], 'line 4: there is no setting "evry" here. Did you mean every?'),
        (["audit", "--notify", HOOK, HOOK], "A URL is no PATH"),
        (["audit", "x", "--notify", HOOK, HOOK], "--notify before each URL"),
    ],
)
def test_a_mistake_is_named_without_a_secret(arguments, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.yml").write_text(f"sources: {{a: {{evidence: e}}}}\nnotify: {HOOK}\nwatch:\n  evry: 1m\n")
    result = workaudit(*arguments)
    assert result.code == 2
    assert advice in result.err
    assert TOKEN not in result.err


def test_a_port_that_is_taken_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = workaudit("watch", "rq", QUEUE, "--listen", taken.getsockname()[1])
    assert "Address already in use. Give --listen another port" in result.err


def test_two_servers_are_two_sources_and_no_name_holds_a_password():
    named = [("rq", QUEUE), ("rq", QUEUE[:-1] + "1"), ("events", QUEUE), ("events", f"{QUEUE}?password={TOKEN}")]
    configs = [config_to_watch(arguments, None) for arguments in named]
    names = ["rq@127.0.0.1:9/0", "rq@127.0.0.1:9/1", "events@127.0.0.1:9/0", "events@127.0.0.1:9/0"]
    assert [name for config in configs for name in config.sources] == names
    assert len({config.document.path for config in configs}) == 3


def test_only_an_address_that_is_typed_leaves_loopback():
    assert all(Address.parse(text).is_loopback for text in ("8000", ":8000", "localhost", "[::1]:8000"))
    assert Address().is_loopback
    assert not Address.parse("0.0.0.0:8000").is_loopback
    assert Address.parse("off") is None


@pytest.mark.parametrize(
    ("listen", "host", "path", "status"),
    [
        *(("80", host, "/", 200) for host in ("localhost:80", "127.0.0.1", "[::1]:80", "OPS.example.com")),
        *(("80", host, "/", 421) for host in ("other.example", "localhost.example", "127.0.0.1.example", "[", "")),
        ("80", "other.example", "/metrics", 421),
        ("0.0.0.0:80", "other.example", "/explain", 421),
        ("0.0.0.0:80", "other.example", "/metrics", 200),
        ("0.0.0.0:80", "other.example", "/livez", 200),
    ],
)
def test_the_page_answers_only_to_its_own_names(listen, host, path, status):
    def page(_, start):
        start("200 OK", [])
        return []

    app = server.application(
        page, CollectorRegistry(), list, Address.parse(listen), "https://ops.example.com/", Access()
    )
    statuses = []
    app({"REQUEST_METHOD": "GET", "PATH_INFO": path, "HTTP_HOST": host}, lambda line, _: statuses.append(line))
    assert int(statuses[0][:3]) == status


def test_the_rules_fire_as_shipped_and_the_dashboards_queries_parse(tmp_path):
    def case(series, firing):
        expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "15m"}
        inputs = [{"series": name, "values": f"{value}x20"} for name, value in series.items()]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [query | {"exp_samples": expected}]}

    up, lost = 'up{job="workaudit"}', 'workaudit_open_incidents{verdict="MISSING"}'
    well = {up: 1, lost: 0, "workaudit_auditing": 1, "workaudit_source_in_doubt": 0, "workaudit_unsent_messages": 0}
    cases = [
        case(well, []),
        case(well | {lost: 20}, ["WorkauditIncidents"]),
        case({up: 0}, ["WorkauditWatchDown"]),
        case({"other": 1}, ["WorkauditWatchDown"]),
        case(well | {"workaudit_auditing": 0}, ["WorkauditNotAuditing"]),
        case(well | {"workaudit_source_in_doubt": 1}, ["WorkauditUnverifiable"]),
        case(well | {"workaudit_unsent_messages": 2}, ["WorkauditMessagesUnsent"]),
        case(well | {'workaudit_warnings{attention="unserved"}': 2}, ["WorkauditStuckWork"]),
        case(well | {'workaudit_open_incidents{verdict="ANY_OTHER"}': 2}, ["WorkauditIncidents"]),
        case({up: 1, "workaudit_standby": 1}, []),
    ]
    # It is away from minute 8, and another replica shows the same from minute 20, and then at 30 that all is well.
    troubles = [lost, 'workaudit_open_incidents{verdict="UNVERIFIABLE"}', 'workaudit_warnings{attention="starved"}']
    zeros = [
        'workaudit_open_incidents{verdict="PHANTOM"}',
        'workaudit_warnings{queue=""}',
        "workaudit_source_in_doubt{}",
    ]
    inputs = [
        {"series": name.replace("{", f'{{source="a",instance="{replica}",'), "values": values}
        for name in troubles + zeros
        for replica, values in (
            ("old", f"{int(name in troubles)}x7 stale"),
            ("new", "_x20 3x9 stale" if name in troubles else "_x20 0x20"),
        )
    ]
    firing = 'count(ALERTS{alertstate="firing",alertname!="WorkauditWatchDown"}) or vector(0)'
    checks = [
        {"expr": firing, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": 3 * (minute < 30)}]}
        for minute in range(6, 33)
    ]
    cases.append({"interval": "1m", "input_series": inputs, "promql_expr_test": checks})
    panels = json.loads((ROOT / "deploy/grafana.json").read_text())["panels"]
    queries = [{"record": "q", "expr": re.sub(r"\$source", ".*", t["expr"])} for p in panels for t in p["targets"]]
    (tmp_path / "queries.yml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": queries}]}))
    tests = {"rule_files": [str(ROOT / "deploy/alerts.yml")], "tests": cases}
    (tmp_path / "tests.yml").write_text(yaml.safe_dump(tests))
    for arguments in (["test", "rules", "tests.yml"], ["check", "rules", "--lint=none", "queries.yml"]):
        command = [local_servers.program("promtool", "prometheus"), *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
