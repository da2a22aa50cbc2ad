"""`workaudit init`, and the questions of an audit with no config."""

from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import workaudit
from workaudit.audit import drafts
from workaudit.config import read_config
from workaudit.config.document import Document

T = "2026-07-27T12:00:00Z"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"job_id,status,created_at\n1,done,{T}\n2,queued,{T}\n", "jobs"),
        (f"job_id,status,created_at\n1,queued,{T}\n1,done,{T}\n", "events"),
        (f"id,job_id,status,created_at\n1,1,queued,{T}\n2,1,done,{T}\n", "events"),
        (f"job_id,event_type,created_at\n1,queued,{T}\n", "events"),
        (f"job_id,state,ts\n1,queued,{T}\n", "events"),
        (f"id,type,state,created_at\n1,mail,done,{T}\n", "jobs"),
        (f"job_id,status,created_at,started_at,finished_at\n1,done,{T},,\n1,done,{T},,\n", "jobs"),
    ],
)
def test_the_kind_is_told_from_headings_and_repeated_ids(here, text, kind):
    config, reading = drafts.without_doubt(here("export-2026-07-27.csv", text), None)
    assert {name: source.kind for name, source in config.sources.items()} == {"export": kind}
    assert "work_id = " in reading


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        (f"id,state,created_at\n1,done,{T}\n2,parked,{T}\n", 'which status is "parked"?'),
        (f"job_id,event,ts\n1,succeeded,{T}\n1,finished,{T}\n", 'which event is "finished"?'),
        (f"id,job_id,state,created_at\n1,1,done,{T}\n", "which column is work_id: job_id or id?"),
        (f"Auftrag,Zustand,Zeit\n1,created,{T}\n", "Its headings are Auftrag, Zustand, Zeit."),
        (f"job_id,state,created_at\n1,queued,{T}\n1,done,{T}\n2,done,{T}\n3,done,{T}\n", "--kind events or --kind"),
    ],
)
def test_a_doubt_is_a_question_and_nothing_is_audited(here, text, asked):
    result = workaudit("audit", here("x.csv", text))
    assert (result.code, result.out) == (2, "")
    assert asked in result.err
    assert not Path("workaudit.duckdb").exists()


def test_a_draft_is_refused_until_its_questions_are_answered(here):
    here("data/x.csv", f"id,job_id,state,created_at,note\n1,1,done,{T},hush\n2,2,parked,{T},\n3,3,,{T},\n")
    result = workaudit("init", "data/x.csv")
    assert result.code == 0
    assert 'which status is "", "parked"?' in result.out
    text = Path("workaudit.yml").read_text()
    assert "hush" not in text
    asked = [f"line {number}: " for number, line in enumerate(text.splitlines(), 1) if '"?"' in line]
    refused = workaudit("audit")
    assert (refused.code, len(asked)) == (2, 2)
    assert all(line in refused.err for line in asked)

    assert "exists" in workaudit("init", "data/x.csv").err
    assert workaudit("init", "data/x.csv", "--out", "-").out == text == Path("workaudit.yml").read_text()
    answered = text.replace('work_id: "?"', "work_id: id").replace('"?": ', "queued: ")
    source = read_config(here("workaudit.yml", answered)).sources["x"]
    assert (source.origin, source.values) == (Path("data/x.csv").absolute(), {"queued": [None, "parked"]})


def test_what_the_user_knows_lets_the_words_be_listed(here):
    here("x.psv", f"1|fertig|{T}\n")
    Path("etc").mkdir()
    known = ["--header", "Nr,Zustand,Zeit", "--column", "work_id=Nr", "--column", "status=Zustand"]
    assert workaudit("init", "x.psv", *known, "--out", "etc/w.yml").code == 0
    source = Document(Path("etc/w.yml")).read()["sources"]["x"]
    assert (source["jobs"], source["values"]) == ("../x.psv", {"?": ["fertig"]})
    assert source["columns"] == {"work_id": "Nr", "status": "Zustand", "accepted_at": "?"}


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(
    st.text(st.characters(codec="utf-8") | st.sampled_from('${}\\"#: ')) | st.sampled_from(["${HOME}", "$${A}", "Null"])
)
def test_any_word_stays_that_word(here, word):
    assert Document(here("w.yml", f"a: {drafts._yaml([word])}")).read() == {"a": [word]}


def test_a_url_is_written_without_its_password(here, postgres_url, monkeypatch):
    with psycopg.connect(postgres_url) as db:
        db.execute("create table jobs as select 1 as id, 'done' as state, now() as created_at")
    url = postgres_url.replace("postgres@", "postgres:hunter2@")
    monkeypatch.delenv("DATABASE_URL", raising=False)
    unnamed, result = workaudit("init", url), workaudit("init", url, "--table", "jobs")
    assert "These exist: jobs" in unnamed.err
    assert "set DATABASE_URL" in result.out
    assert "hunter2" not in unnamed.err + result.out + Path("workaudit.yml").read_text()
    monkeypatch.setenv("DATABASE_URL", url)
    source = read_config().sources["jobs"]
    assert (source.origin.get_secret_value(), source.table, source.live) == (url, "jobs", True)
