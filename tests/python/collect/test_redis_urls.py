"""Sentinel, TLS and passwords, wherever a Redis URL goes."""

from contextlib import ExitStack, closing, suppress
from urllib.parse import quote

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st
from rq import Queue

import local_servers
from live_queues.base import wait_for
from live_queues.on_celery import LiveCelery
from workaudit import Recorder
from workaudit.collect.recorded.witness.kinds import witness_at
from workaudit.errors import WorkauditError
from workaudit.record.stores import store_at
from workaudit.redis_url import client_at

PASSWORD = "SECRET;,/@"
LOGIN = f":{quote(PASSWORD, safe='')}@"
WITH_PASSWORD = ("--requirepass", PASSWORD, "--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0")


@pytest.fixture
def certificate(tmp_path):
    return local_servers.certificate(tmp_path / "tls.pem")


def watching(port):
    return (
        f"requirepass SECRET-2\nsentinel monitor jobs 127.0.0.1 {port} 1\nsentinel auth-pass jobs {PASSWORD}\n"
        "sentinel down-after-milliseconds jobs 120000"
    )


def test_a_failover_keeps_the_source_and_the_recorder(certificate, evidence):
    def connected(port, password=PASSWORD):
        client = redis.Redis("127.0.0.1", port, password=password, ssl=True, ssl_ca_certs=certificate, protocol=2)
        return stack.enter_context(closing(client))

    def has_begun_failover():
        with suppress(redis.ResponseError):
            return sentinel.execute_command("SENTINEL", "FAILOVER", "jobs")

    def logged():
        with closing(store_at(url)) as store:
            return b"".join(lines for _, lines in store.read({}))

    with ExitStack() as stack:
        first = stack.enter_context(local_servers.redis(*WITH_PASSWORD, tls=certificate))
        follows = ("--replicaof", "127.0.0.1", str(first))
        second = stack.enter_context(local_servers.redis(*WITH_PASSWORD, *follows, tls=certificate))
        old, new = connected(first), connected(second)
        wait_for(lambda: new.info("replication")["master_link_status"] == "up")
        port = stack.enter_context(local_servers.redis(tls=certificate, sentinel=watching(first)))
        sentinel, dead = connected(port, "SECRET-2"), local_servers.free_port()
        sentinel.execute_command("SENTINEL DEBUG info-period 100")
        options = f"master_name=jobs&sentinel_password=SECRET-2&ssl_ca_certs={certificate}"
        url = f"sentinels://{LOGIN}127.0.0.1:{dead},127.0.0.1:{port}/0?{options}"

        recorder, queue = Recorder(url), Queue(connection=old)
        lost, kept = queue.enqueue("os.getcwd").id, queue.enqueue("os.getcwd").id
        recorder.published("before")
        said = evidence.collect("rq", url, "--once")
        (before,) = evidence.rows("snapshots")
        wait_for(lambda: b"before" in str(new.xrange("workaudit:events")).encode())
        wait_for(has_begun_failover)
        wait_for(lambda: sentinel.sentinel_master("jobs")["port"] == second)
        # Sentinel does the same, some seconds later.
        old.replicaof("127.0.0.1", second)
        Queue(connection=new).fetch_job(lost).delete()
        recorder.published("after")
        wait_for(lambda: b"after" in logged())
        said += evidence.collect("rq", url, "--once")
        assert witness_at(url).look([queue.key, queue.intermediate_queue_key], {lost, kept}, None).ids == {kept}

    (after,) = evidence.rows("snapshots")
    assert (after["source"], after["distrust"]) == (before["source"], None)
    assert [row["work_id"] for row in evidence.rows("queued")] == [kept]
    assert "SECRET" not in said
    assert not evidence.holds("SECRET")


def test_celery_behind_sentinel_takes_its_own_url(evidence):
    with (
        local_servers.redis(*WITH_PASSWORD) as primary,
        local_servers.redis(sentinel=watching(primary)) as port,
    ):
        url = ";".join(f"sentinel://{LOGIN}127.0.0.1:{one}/3" for one in (port, local_servers.free_port()))
        transport = {"master_name": "jobs", "sentinel_kwargs": {"password": "SECRET-2"}, "global_keyprefix": "eu:"}
        direct = f"redis://{LOGIN}127.0.0.1:{primary}/3"
        with LiveCelery(direct, broker_url=url, broker_transport_options=transport, result_backend=None) as queue:
            waiting = queue.app.send_task("work").id
            wait_for(lambda: queue.redis.exists("eu:workaudit:events"))
        said = evidence.collect(
            "celery", f"{url}?master_name=jobs&sentinel_password=SECRET-2", "--prefix=eu:", "--once"
        )
    assert "warning" not in said
    assert [(row["work_id"], row["task"]) for row in evidence.rows("accepted")] == [(waiting, "work")]
    assert [row["work_id"] for row in evidence.rows("queued")] == [waiting]


def test_each_way_to_get_a_url_wrong_is_named(certificate, evidence):
    with (
        local_servers.redis(*WITH_PASSWORD) as plain,
        local_servers.redis(*WITH_PASSWORD, tls=certificate) as tls,
        local_servers.redis("--tls-auth-clients", "yes", tls=certificate) as mutual,
        local_servers.redis(sentinel=watching(plain)) as sentinel,
        local_servers.redis("--cluster-enabled", "yes", "--cluster-port", str(local_servers.free_port())) as cluster,
    ):
        trusting, asking = f"?ssl_ca_certs={certificate}", f"sentinel://{LOGIN}127.0.0.1:{sentinel}"
        for url in (
            f"rediss://{LOGIN}127.0.0.1:{tls}/0{trusting}&ssl_cert_reqs=CERT_REQUIRED",
            f"rediss://{LOGIN}127.0.0.1:{tls}/0?ssl_cert_reqs=CERT_NONE&protocol=3&decode_responses=True",
            f"rediss://127.0.0.1:{mutual}{trusting}&ssl_certfile={certificate}",
        ):
            assert "has no Celery queues" in evidence.collect("celery", url, "--once")
        for url, cause in {
            f"redis://127.0.0.1:{plain}": "password in the URL",
            f"redis://:SECRET@127.0.0.1:{plain}": "password in the URL",
            f"redis://{LOGIN}127.0.0.1:{tls}": "only TLS",
            f"rediss://{LOGIN}127.0.0.1:{plain}?socket_timeout=1&socket_connect_timeout=1": "takes TLS",
            f"rediss://{LOGIN}127.0.0.1:{tls}": "ssl_ca_certs",
            f"rediss://{LOGIN}localhost:{tls}{trusting}": "host name",
            f"rediss://127.0.0.1:{mutual}{trusting}": "ssl_certfile",
            f"redis://{LOGIN}127.0.0.1:{tls}?ssl=true": "TLS is rediss://",
            f"redis://:SECRET-2@127.0.0.1:{sentinel}": "is a Sentinel",
            f"redis://:SECRET-2@127.0.0.1:{sentinel}/1": "is a Sentinel",
            asking: "master_name=NAME",
            f"{asking}?master_name=jobs": "sentinel_password=",
            f"{asking}?master_name=mymaster&sentinel_password=SECRET-2": "knows only jobs",
            f"sentinel://127.0.0.1:{cluster}?master_name=jobs": "does not answer as a Sentinel",
            f"redis://127.0.0.1:{cluster}": "cluster mode",
            f"redis://127.0.0.1:{cluster}/1": "cluster mode",
            f"amqp://guest:SECRET@127.0.0.1:{plain}//": "Use the recorder",
        }.items():
            said = evidence.refuse("celery", url)
            assert cause in said, url
            assert "SECRET" not in said


@given(st.sampled_from(["redis", "sentinel"]), st.text("1a:/?#@,;=&", max_size=5))
def test_a_password_that_is_not_escaped_reaches_no_name_or_message(scheme, start):
    options = "?master_name=jobs" * scheme.startswith("sentinel")
    try:
        client, said = client_at(f"{scheme}://user:{start}SECRET@127.0.0.1:1/0{options}", 1)
    except WorkauditError as error:
        said = str(error)
    else:
        assert said.startswith("127.0.0.1:1/")
        client.close()
    assert "secret" not in said.lower()
