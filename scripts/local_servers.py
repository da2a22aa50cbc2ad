"""Throwaway servers on free loopback ports, for the tests and the benchmark."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# PostgreSQL and pgbouncer refuse to run as root.
_POSTGRES_USER = "postgres" if os.geteuid() == 0 else None


class NotInstalledError(Exception):
    pass


def program(name: str, package: str) -> str:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian), "/usr/sbin"]))
    if found is None:
        raise NotInstalledError(f"{name} is not installed (Debian: apt-get install {package})")
    return found


def free_port(also_free_above: int = 0) -> int:
    """Below the ports that the kernel hands out, where a client that waits for one could connect to itself."""
    while True:
        port = 10_000 + secrets.randbelow(32_768 - 10_000 - also_free_above)
        with suppress(OSError):
            for wanted in (port, port + also_free_above):
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", wanted))
            return port


def wait_for(port: int, seconds: int = 60) -> None:
    for _ in range(50 * seconds):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise TimeoutError(f"nothing listens on port {port} after {seconds} s")


@contextmanager
def listening(command: list[str], port: int, user: str | None = None) -> Iterator[int]:
    """Yield the port once the program answers on it, and kill the program afterwards."""
    with subprocess.Popen(command, user=user, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(port)
            yield port
        finally:
            server.kill()


@contextmanager
def postgres(*settings: str, standby_of: int | None = None) -> Iterator[int]:
    """Yield the port of a server that trusts the user `postgres`. Settings are `name=value`."""
    initdb, pg_ctl = program("initdb", "postgresql"), program("pg_ctl", "postgresql")
    owner, port = _POSTGRES_USER, free_port()
    with tempfile.TemporaryDirectory(prefix="workaudit-pg-") as home:
        if owner:
            shutil.chown(home, owner)

        def call(*command: str) -> None:
            subprocess.run(
                [*command, "-D", f"{home}/data"], user=owner, cwd=home, check=True, stdout=subprocess.DEVNULL
            )

        if standby_of:
            primary = f"--dbname=postgresql://postgres@127.0.0.1:{standby_of}"
            call(program("pg_basebackup", "postgresql"), primary, "--write-recovery-conf", "-c", "fast", "--no-sync")
        else:
            call(initdb, "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        local = (f"port={port}", "listen_addresses=127.0.0.1", f"unix_socket_directories={home}")
        options = " ".join(f"-c {setting}" for setting in (*local, *settings))
        call(pg_ctl, "start", "--wait", "--log", f"{home}/log", "--options", options)
        try:
            yield port
        finally:
            call(pg_ctl, "stop", "--mode=immediate")


@contextmanager
def pgbouncer(postgres_port: int) -> Iterator[int]:
    """Yield the port of a pooler in transaction mode, which has two sessions for each of the server's databases."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="workaudit-pgbouncer-") as home:
        Path(home).chmod(0o755)
        settings = Path(home, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres_port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        settings.chmod(0o644)
        command = [program("pgbouncer", "pgbouncer"), "--quiet", str(settings)]
        with listening(command, port, _POSTGRES_USER):
            yield port


@contextmanager
def redis(*arguments: str, port: int | None = None, tls: Path | None = None, sentinel: str = "") -> Iterator[int]:
    """Yield the port of a server that saves nothing. `tls` is from `certificate`; `sentinel` is a Sentinel's config."""
    port = port or free_port()
    with tempfile.TemporaryDirectory(prefix="workaudit-redis-") as home:
        (config := Path(home, "redis.conf")).write_text(sentinel or 'save ""')
        options = ["--bind", "127.0.0.1", "--dir", home, "--port", "0" if tls else str(port)]
        if tls:
            options += ["--tls-port", str(port), "--tls-replication", "yes", "--tls-auth-clients", "optional"]
            options += [word for use in ("cert", "key", "ca-cert") for word in (f"--tls-{use}-file", str(tls))]
        command = [program("redis-server", "redis-server"), str(config), *["--sentinel"] * bool(sentinel)]
        with listening([*command, *options, *arguments], port):
            yield port


def certificate(file: Path) -> Path:
    """Write a key and a certificate for 127.0.0.1, which is its own authority, into one file."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", str(file), "-out", str(file)]
    subprocess.run([program("openssl", "openssl"), *request.split(), *names], check=True, capture_output=True)
    return file


@contextmanager
def process_group(command: list[str], environment: dict[str, str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """A program that is killed afterwards, with all that it has started."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, env=os.environ | environment, stdout=output, stderr=output, cwd=log.parent, start_new_session=True
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def rabbitmq() -> Iterator[int]:
    """Yield the AMQP port of a server for guest:guest. Its management API is 10,000 higher, as by default."""
    # Debian's /usr/sbin/rabbitmq-server would run the system's own node.
    script, epmd = program("/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server"), program("epmd", "erlang-base")
    port, node_port, epmd_port = free_port(also_free_above=10_000), free_port(), free_port()
    with tempfile.TemporaryDirectory(prefix="workaudit-rabbitmq-") as folder:
        home = Path(folder)
        (home / "plugins").write_text("[rabbitmq_management].")
        (home / "rabbitmq.conf").write_text(
            f"listeners.tcp.default = 127.0.0.1:{port}\n"
            f"management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {port + 10_000}\n"
        )
        environment = {
            "HOME": folder,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(epmd_port),
            "RABBITMQ_NODENAME": "workaudit@localhost",
            "RABBITMQ_DIST_PORT": str(node_port),
            "RABBITMQ_CONF_ENV_FILE": f"{home}/none",
            "RABBITMQ_CONFIG_FILE": f"{home}/rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": f"{home}/plugins",
            "RABBITMQ_MNESIA_BASE": f"{home}/data",
            "RABBITMQ_LOG_BASE": f"{home}/logs",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": (
                "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none"
            ),
        }
        with process_group([epmd], environment, home / "epmd.log"):
            wait_for(epmd_port)
            with process_group([script], environment, home / "server.log"):
                wait_for(port, seconds=120)
                yield port


@contextmanager
def sqs() -> Iterator[dict[str, str]]:
    """Yield the environment that points boto3 at moto's emulator, and at nothing else."""
    port = free_port()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryDirectory() as home, process_group(command, environment, Path(home, "moto.log")):
        wait_for(port, seconds=60)
        yield environment


def postgres_target(port: int, database: str = "postgres") -> dict[str, object]:
    """A dbt target, without its schema."""
    login = {"host": "127.0.0.1", "port": port, "user": "postgres", "password": "", "dbname": database}
    return {"type": "postgres", **login}


def spark_target(home: Path, executor_megabytes: int = 1024, **settings: str) -> dict[str, object]:
    """A dbt target, without its schema, that starts Spark with two executor processes on first use."""
    program("java", "default-jre-headless")
    return {
        "type": "spark",
        "method": "session",
        "host": "unused",
        "server_side_parameters": {
            "spark.master": f"local-cluster[2,1,{executor_megabytes}]",
            "spark.executor.memory": f"{executor_megabytes}m",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.log.level": "ERROR",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": str(home / "tables"),
            "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:{home}/metastore;create=true",
            "spark.driver.extraJavaOptions": f"-Dderby.stream.error.file={home}/derby.log",
            **settings,
        },
    }


def keep_spark_local(home: Path) -> None:
    """The local cluster's master and workers take these from the environment alone."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1", SPARK_LOCAL_DIRS=str(home))
