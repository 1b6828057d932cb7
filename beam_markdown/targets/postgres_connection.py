"""One reused connection to PostgreSQL, on which every call ends in time."""

import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from beam_markdown.errors import SettingsError
from beam_markdown.targets.target import BatchError, TargetError, TransientTargetError

LOCK_SECONDS = 5.0
STATEMENT_SECONDS = 120.0

_REFUSAL = re.compile("FATAL|fe_sendauth").search  # the second: a password is wanted
_BUSY = re.compile(
    "the database system is|too many (clients|connections)|remaining connection slots"
    "|no more connections"
).search
# Local to the transaction, as poolers need. A timeout that the user has set is kept.
_SETTINGS = """
    SELECT set_config('TimeZone', 'UTC', true), (
        SELECT count(set_config(name, coalesce(nullif(current_setting(name), '0'), ours), true))
        FROM (VALUES ('lock_timeout', $1), ('statement_timeout', $2),
            ('idle_in_transaction_session_timeout', $2)) AS timeouts (name, ours))
"""


class PostgresConnection:
    def __init__(self, url: str) -> None:
        try:
            self._parameters: dict[str, Any] = {"connect_timeout": 10, **conninfo_to_dict(url)}
        except psycopg.Error:
            raise SettingsError("--target is not a valid PostgreSQL URL.") from None
        self._parameters["client_encoding"] = "utf8"
        self._connection: psycopg.Connection[Any] | None = None

    def chosen_by_environment(self) -> list[str]:
        """The variables that decide which table is meant, where the URL leaves that open."""
        variables = {"host": "PGHOST", "port": "PGPORT", "dbname": "PGDATABASE"}
        variables |= {"hostaddr": "PGHOSTADDR", "service": "PGSERVICE", "options": "PGOPTIONS"}
        return [
            f"{variable}={os.environ[variable]}"
            for parameter, variable in variables.items()
            if parameter not in self._parameters and os.environ.get(variable)
        ]

    @contextmanager
    def transaction(self, seconds: float = 0) -> Iterator[psycopg.Connection[Any]]:
        """A client that is killed never commits, so none of its statements can land late."""
        seconds = seconds or STATEMENT_SECONDS
        try:
            connection = self._connect()
            with _hanging_up_after(connection, seconds * 1.25), connection.transaction():
                connection.execute(_SETTINGS, [f"{s * 1000:.0f}" for s in (LOCK_SECONDS, seconds)])
                yield connection
        except psycopg.Error as error:
            raise _as_target_error(error) from None

    def _connect(self) -> psycopg.Connection[Any]:
        if not self._connection or self._connection.closed:
            self._connection = psycopg.connect(
                **self._parameters,
                autocommit=True,
                cursor_factory=psycopg.RawCursor,  # it takes $1, so a % in a name stays text
                prepare_threshold=None,  # older transaction poolers lose prepared statements
            )
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()


@contextmanager
def _hanging_up_after(connection: psycopg.Connection[Any], seconds: float) -> Iterator[None]:
    """The server's own timeouts are no help when the server, or a proxy before it, hangs."""

    def hang_up() -> None:
        with (
            suppress(OSError, psycopg.Error),
            socket.socket(fileno=socket.dup(connection.fileno())) as line,
        ):
            line.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(seconds, hang_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _as_target_error(error: psycopg.Error) -> TargetError:
    state = (error.sqlstate or "")[:2]
    cause = error.diag.message_primary or str(error)
    if state in ("22", "23", "54", "P0"):  # bad data, a constraint, a limit, a trigger
        return BatchError(cause)
    is_transient = isinstance(error, psycopg.OperationalError) and not _REFUSAL(str(error))
    is_transient |= state in ("08", "40", "53", "55", "57") or bool(_BUSY(cause))
    is_transient |= isinstance(error, psycopg.errors.IdleInTransactionSessionTimeout)
    return (TransientTargetError if is_transient else TargetError)(cause)
