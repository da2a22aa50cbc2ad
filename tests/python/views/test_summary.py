from harness import write_snapshot
from workaudit.views.summary import show
from workaudit.views.summary.read import Summary


def test_only_the_newest_snapshot_of_each_source_is_listed(duck, tmp_path):
    write_snapshot(tmp_path / "e" / "a", "s1", 0, source="a", missing=["late"], phantom=["LATE"])
    write_snapshot(tmp_path / "e" / "a", "s2", 60, source="a", fine=["ok", "late"], phantom=["LATE"])
    write_snapshot(tmp_path / "e" / "b", "s3", 0, source="b", missing=["7"], phantom=["7.0"])
    summary = duck.audit(tmp_path / "e", "--json", expect=1).json()
    assert summary["older_with_findings"] == 1
    assert {
        row["source"]: ([finding["work_id"] for finding in row["findings"]], row["lookalikes"])
        for row in summary["snapshots"]
    } == {"a": (["LATE"], []), "b": (["7", "7.0"], [{"difference": "a trailing .0", "missing_ids": 1}])}

    assert duck.run("resolve", "--all", "--source=a", "--by=ada", "--why=a test").code == 0
    assert duck.run("resolve", "--all", "--source=b", "--by=ada", "--why=a test").code == 0
    assert "Next:" not in duck.audit(tmp_path / "e", expect=0).out + duck.run("explain", "7").out


def test_an_audit_that_judged_no_id_yet_gives_no_all_clear():
    def result(conserved):
        snapshot = {"verdict": "CONSERVED", "conserved_count": conserved, "rows_after_cutoff": 9}
        return show._result(Summary(0, [snapshot], [], []))

    assert result(0).startswith("no id has been judged yet")
    assert result(1) == "every accepted id is accounted for"
