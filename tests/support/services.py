"""Real servers on loopback: python -m tests.support.services COMMAND...

Starts them, runs the command with their addresses in its environment, and stops them. The programs
come from PATH; .ci/install puts them there.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Keeps the cloud clients from probing metadata addresses, and the model hub from being asked.
OFFLINE = {
    "NO_GCE_CHECK": "true",
    "GCE_METADATA_HOST": "127.0.0.1:9",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AZURE_SEARCH_API_KEY": "test-key",
    "HF_HUB_OFFLINE": "1",
}
AZURE_ACCOUNT, AZURE_KEY = "testaccount", "dGVzdC1rZXk="
POSTGRES_PASSWORD = "pa55/w@rd"


def port_of(service):
    name = f"TEST_{service.upper()}_PORT"
    assert name in os.environ, f"no {service} server: run under tests.support.services"
    return int(os.environ[name])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(port, process, log):
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline and process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError(f"{process.args[0]} did not start:\n{log.read_text()[-2000:]}")


@contextmanager
def serving(command, port, folder, **details):
    log = Path(folder, f"{port}.log")
    with log.open("w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, cwd=folder, **details)
    try:
        wait_for(port, process, log)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()


def _unprivileged(folder):
    """PostgreSQL and OpenSearch refuse to run as root."""
    if os.geteuid():
        return {}
    for path in (folder, *folder.rglob("*")):
        shutil.chown(path, "nobody")
    return {"user": "nobody"}


def _s3(port, folder):
    return ["moto_server", "-H", "127.0.0.1", "-p", str(port)], {}


def _gcs(port, folder):
    return ["gcp-storage-emulator", "start", "-H", "127.0.0.1", "--port", str(port), "-M"], {}


def _azurite(port, folder):
    flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", str(port), *flags]
    return command, {"env": os.environ | {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}}


def _postgres(port, folder):
    (folder / "password").write_text(POSTGRES_PASSWORD)
    user = _unprivileged(folder)
    setup = ["initdb", "-D", "data", "-U", "test", "-A", "scram-sha-256", "--pwfile=password"]
    subprocess.run(
        [*setup, "-E", "UTF8", "--no-locale"], cwd=folder, check=True, capture_output=True, **user
    )
    return ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""], user


def _opensearch(port, folder):
    home = next(Path(shutil.which("opensearch")).parents[1].rglob("modules/lang-painless")).parents[
        1
    ]
    (home / "plugins").mkdir(exist_ok=True)
    shutil.copytree(home / "config", folder / "config")
    options = folder / "config/jvm.options"
    options.write_text(options.read_text().replace("logs/", f"{folder}/"))
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": free_port(),
        "path.data": folder / "data",
        "path.logs": folder,
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }
    environment = os.environ | {"OPENSEARCH_PATH_CONF": str(folder / "config")}
    environment["OPENSEARCH_JAVA_HOME"] = str(Path(shutil.which("java")).resolve().parents[1])
    command = [home / "bin/opensearch", *(f"-E{name}={value}" for name, value in settings.items())]
    return command, {"env": environment, **_unprivileged(folder)}


_SERVICES = {
    "s3": _s3,
    "gcs": _gcs,
    "azurite": _azurite,
    "postgres": _postgres,
    "opensearch": _opensearch,
}


@contextmanager
def running(*services):
    os.environ.update(OFFLINE)
    with ExitStack() as stack:
        for service in services:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            port = free_port()
            command, details = _SERVICES[service](port, folder)
            stack.enter_context(serving(command, port, folder, **details))
            os.environ[f"TEST_{service.upper()}_PORT"] = str(port)
        yield


if __name__ == "__main__":
    with running(*_SERVICES):
        sys.exit(subprocess.call(sys.argv[1:]))
