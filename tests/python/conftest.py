import contextlib
import gc
import os
import shutil
import subprocess
import time
import uuid

import dbt.compilation
import pytest
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.tests import enable_test_caching
from hypothesis import settings

import local_servers
from harness import ROOT, Site

# The machine and every connection are far from UTC, so that anything which leans on their zone fails.
ZONE = os.environ["TZ"] = "Asia/Kolkata"
time.tzset()


def remembered(function, key_of):
    results = {}

    def recall(*given):
        key = key_of(*given)
        if key not in results:
            results[key] = function(*given)
        return results[key]

    return recall


enable_test_caching()  # Each new target or var makes dbt parse the same macros again.
# Every audit compiles the same templates and parses the same SQL, which is a quarter of a small one.
dbt.compilation.inject_ctes_into_sql = remembered(dbt.compilation.inject_ctes_into_sql, lambda *given: repr(given))
MacroFuzzEnvironment.compile = remembered(MacroFuzzEnvironment.compile, lambda jinja, text: (type(jinja), text))
gc.set_threshold(1_000_000)  # As the command does: nearly all that dbt makes stays alive.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(mark.args == ("spark",) for mark in item.iter_markers("xdist_group")):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """A fixture that lacks its server program skips the test, except in CI."""
    try:
        return (yield)
    except local_servers.NotInstalledError as absent:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(absent))


@pytest.fixture(scope="session")
def postgres_port():
    with local_servers.postgres("fsync=off", f"timezone={ZONE}") as port:
        yield port


@pytest.fixture
def postgres_url(postgres_port):
    """The URL of a new, empty database."""
    import psycopg

    server, name = f"postgresql://postgres@127.0.0.1:{postgres_port}", f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return f"{server}/{name}"


@pytest.fixture
def redis_url():
    with local_servers.redis() as port:
        yield f"redis://127.0.0.1:{port}/0"


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def spark_target(tmp_path_factory):
    home = tmp_path_factory.mktemp("spark")
    local_servers.keep_spark_local(home)
    tiny_data = {
        # Executors of their own would double the time. SPARK_MASTER=local-cluster[2,1,1024] tests with them.
        "spark.master": os.environ.get("SPARK_MASTER", "local[2]"),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.ui.explainMode": "simple",
        "spark.locality.wait": "0",
        "spark.sql.lightweightPlanChangeValidation": "false",
        "spark.driver.memory": "3g",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.driver.defaultJavaOptions": "-XX:ReservedCodeCacheSize=512m -XX:+UseSerialGC",
    }
    return local_servers.spark_target(home, **tiny_data, **{"spark.sql.session.timeZone": ZONE})


@pytest.fixture
def duck(tmp_path):
    """An empty DuckDB warehouse."""
    path = str(tmp_path / "site" / "audit.duckdb")
    return Site(tmp_path / "site", {"type": "duckdb", "path": path, "keep_open": False, "settings": {"timezone": ZONE}})


@pytest.fixture
def pg(tmp_path, postgres_port):
    target = local_servers.postgres_target(postgres_port)
    return Site(tmp_path / "site", target | {"schema": f"s{uuid.uuid4().hex}"})


@pytest.fixture
def spark(tmp_path, spark_target):
    return Site(tmp_path / "site", spark_target | {"schema": f"s{uuid.uuid4().hex}"})


@pytest.fixture(
    params=[
        "duck",
        pytest.param("pg", marks=pytest.mark.slow),
        pytest.param("spark", marks=pytest.mark.xdist_group("spark")),
    ]
)
def site(request):
    """An empty warehouse on each engine in turn. A build on Spark is slow, so put many cases in one."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the working tree as it stands, for installs by URL."""
    copy = tmp_path_factory.mktemp("repository")
    listed = [local_servers.program("git", "git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init", "-b", "main"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
        subprocess.run(["git", *command], cwd=copy, check=True, capture_output=True)
    return copy


@pytest.fixture
def kill_before(monkeypatch):
    """Ends an audit as it comes to a model. All that it wrote stays, as on an engine with no transactions."""
    from workaudit.audit.runner import _Run
    from workaudit.warehouse.duck import DuckWarehouse

    @contextlib.contextmanager
    def killing(name):
        def build(run, model, *more, original=_Run.build):
            if model.name == name:
                raise KeyboardInterrupt
            original(run, model, *more)

        with monkeypatch.context() as patch:
            patch.setattr(_Run, "build", build)
            patch.setattr(DuckWarehouse, "transaction", lambda _: contextlib.nullcontext())
            yield

    return killing
