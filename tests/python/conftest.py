import os
import uuid

import pytest
from hypothesis import settings

import local_servers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
    # Not UTC, so that anything which leans on the connection's zone fails here.
    with local_servers.postgres("fsync=off", "timezone=Asia/Kolkata") as port:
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
