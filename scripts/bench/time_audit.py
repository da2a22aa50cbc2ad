"""The audit and the load on DuckDB, beside the bare query and datacompy."""

from collections.abc import Iterator
from pathlib import Path

from bench.audits import BARE, PEERS, audit, bare, warm_up
from bench.evidence import write_snapshot
from bench.measure import WORKAUDIT, Comparison, Timing, timed

DBT = Path(WORKAUDIT).with_name("dbt")
ROOT = Path(__file__).parents[2]


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    ids, label = (10_000_000, "10M") if large else (100_000, "100k")
    evidence = folder / "evidence"
    write_snapshot(evidence, ids)
    warm_up(folder)
    turns = [(audit(evidence, ids), bare(evidence)) for _ in range(3)]
    ours, floor = (_median(timings) for timings in zip(*turns, strict=True))
    yield Comparison(f"audit, {label} ids, Parquet", ours, BARE, floor)
    yield Comparison(f"audit, {label} ids, Parquet", ours, "datacompy on Polars", timed(*PEERS, "datacompy", evidence))

    (folder / "profiles.yml").write_text((ROOT / "profiles.example.yml").read_text())
    yield Comparison(f"load, {label} ids", timed(WORKAUDIT, "load", evidence, cwd=folder), BARE, floor)
    project = ("--project-dir", ROOT, "--profiles-dir", folder, "--target-path", folder, "--log-path", folder)
    timed(DBT, "parse", "--target=duckdb", *project, cwd=folder)
    built = timed(DBT, "build", "--target=duckdb", *project, cwd=folder, exit_code=1)
    yield Comparison(f"dbt build, {label} loaded ids", built, BARE, floor)

    if not large:
        one_model = _one_model_project(folder / "one")
        seconds = [
            (timed(WORKAUDIT, "demo"), timed(DBT, "build", cwd=one_model), timed(DBT, "build", *project, cwd=folder))
            for _ in range(4)
        ][1:]
        demo, single, seeded = (_median(timings) for timings in zip(*seconds, strict=True))
        yield Comparison("demo: the six scenarios, second run", demo, "dbt build, one model", single)
        yield Comparison("dbt build: seeds, unit tests and scenarios", seeded, "dbt build, one model", single)
        yield Comparison("--help", _median(tuple(timed(WORKAUDIT, "--help") for _ in range(3))))


def _median(timings: tuple[Timing, ...]) -> Timing:
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]


def _one_model_project(folder: Path) -> Path:
    (folder / "models").mkdir(parents=True)
    (folder / "models" / "one.sql").write_text("select 1 as one")
    (folder / "dbt_project.yml").write_text("{name: one, profile: one, flags: {send_anonymous_usage_stats: false}}")
    (folder / "profiles.yml").write_text("one: {target: it, outputs: {it: {type: duckdb, path: one.duckdb}}}")
    return folder
