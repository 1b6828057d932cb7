import ipaddress
import os
import sys

import pytest

from tests.support.folders import DiskFolder
from tests.support.services import OFFLINE

os.environ.update(OFFLINE)
pytest.register_assert_rewrite("tests.support.caps", "tests.support.kills", "tests.support.runs")


def _refuse_the_network(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    try:
        is_loopback = host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    if not is_loopback:
        raise RuntimeError(f"a test tried to reach {host}")


sys.addaudithook(_refuse_the_network)


@pytest.fixture
def source(tmp_path):
    return DiskFolder(tmp_path / "source")


@pytest.fixture
def output(tmp_path):
    return DiskFolder(tmp_path / "output", create=False)
