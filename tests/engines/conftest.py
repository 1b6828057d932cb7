import pytest

from tests.support.services import running


@pytest.fixture(scope="package", autouse=True)
def _servers():
    """Servers outside the network namespace cannot be reached from it."""
    with running("s3", "postgres"):
        yield
