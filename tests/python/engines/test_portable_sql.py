"""Outside macros/engines, the SQL holds nothing that belongs to one engine. This needs no dbt, and takes a moment."""

import re

import pytest

from harness import ROOT

CALL = r"(?<![.\w])(?:{})\("
INSTEAD = {
    CALL.format("concat_ws|concat"): "workaudit.joined, or || on text",
    r"\w & [\w{(]|\}\} [&|%] \{\{": "mod()",
    CALL.format("bool_or|bool_and|count_if"): "workaudit.any_row, or count(case ...)",
    CALL.format("position|strpos"): "workaudit.place_of",
    CALL.format("md5|hash"): "workaudit.md5",
    CALL.format("split_part|string_agg|listagg|date_trunc"): "dbt's macro of that name",
    CALL.format(r"regexp_\w+"): "workaudit.matches",
    CALL.format("extract|timezone|epoch_us|now") + r"|\binterval '": "workaudit.seconds_between, seconds_after, now",
    r"as (?:text|varchar|timestamptz|timestamp|double|decimal\(.*?\)|numeric)\)|\w::\w": "workaudit.sql_type",
    r"\(values\s*[({]": "select ... union all",
    r"\bunion\s+select|'union'|\b(?:except|intersect) all\b": "union distinct, or a join",
    r"\bwindow \w+ as \(": "a Jinja variable",
    r"\) filter \(where|\bdistinct on \(|\bqualify\b|\bilike\b": "case, row_number() in a subquery, or lower()",
    r"\bor\s+(?:not\s+)?exists\b": "a left join, or workaudit.unmatched",
    r"(?<![<>=] )current_timestamp as ": "workaudit.now()",
}
COMMENT = re.compile(r"\{#.*?#\}|--[^\n]*|\{% macro .*?%\}", re.S)


def faults_in(sql):
    return [(found[0], advice) for rule, advice in INSTEAD.items() for found in re.finditer(rule, COMMENT.sub("", sql))]


def test_no_model_or_macro_leans_on_one_engine():
    files = [path for folder in ("models", "macros", "tests/data") for path in (ROOT / folder).rglob("*.sql")]
    faults = [
        f"{path.relative_to(ROOT)}: in place of `{found}`, use {advice}"
        for path in files
        if not path.is_relative_to(ROOT / "macros" / "engines")
        for found, advice in faults_in(path.read_text())
    ]
    assert len(files) > 50
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("sql", ["concat_ws(',', a)", "kinds & 4", "cast(a as text)", "a or not exists (select 1)"])
def test_the_rules_find_what_they_name(sql):
    assert len(faults_in(sql)) == 1
