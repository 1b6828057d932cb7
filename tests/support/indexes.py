"""Each kind of index, read and tampered with through their own protocols."""

import hashlib
import json
import shutil
import socket
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock
from urllib.parse import quote

from beam_markdown.targets.address import Address
from tests.support.azure_search import AzureSearch
from tests.support.definitions import index as index_definition
from tests.support.loopback import http_server
from tests.support.services import POSTGRES_PASSWORD, port_of


class Wire:
    """A TCP relay in front of a server. Past `budget` bytes sent, the server is as good as down.

    The first request that holds the bytes `stall_at` is kept back until `released` is set.
    """

    def __init__(self, upstream):
        self.budget, self.sent = float("inf"), bytearray()
        self.stall_at, self.stalled, self.released = None, threading.Event(), threading.Event()
        self.connections = 0
        self._upstream = upstream
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self.connections += 1
                server = socket.create_connection(("127.0.0.1", self._upstream))
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, origin, destination, is_request):
        with suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := origin.recv(1 << 16)) and len(self.sent) < self.budget:
                self.sent += data if is_request else b""
                if is_request and self.stall_at and self.stall_at in data:
                    self.stall_at = None
                    self.stalled.set()
                    self.released.wait(120)
                destination.sendall(data)
        for end in (origin, destination):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        origin.close()

    def close(self):
        self.released.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


class Index:
    def __init__(self, port):
        self.name, self.wire = f"t{uuid.uuid4().hex}", Wire(port)

    @property
    def flags(self):
        return [f"--target={self.url}", f"--target-index={self.name}"]

    def documents(self, key="id"):
        documents = [
            {k: v for k, v in stored.items() if v is not None} for stored in self._stored()
        ]
        for document in documents:
            if isinstance(document.get("front_matter"), str):
                document["front_matter"] = json.loads(document["front_matter"])
        return {document[key]: document for document in documents}

    def clear(self):
        for key in self.documents():
            self.remove(key)


class PostgresIndex(Index):
    write_marker = b"json_populate_recordset"

    def __init__(self):
        import psycopg

        super().__init__(port_of("postgres"))
        login = f"postgresql://test:{quote(POSTGRES_PASSWORD, safe='')}@127.0.0.1"
        self.url = f"{login}:{self.wire.port}/postgres"
        self.direct_url = f"{login}:{port_of('postgres')}/postgres"
        self.connection = psycopg.connect(
            self.direct_url, autocommit=True, cursor_factory=psycopg.RawCursor
        )

    def sql(self, statement, *values):
        table = '"' + self.name.replace('"', '""') + '"'
        return self.connection.execute(statement.replace("THE_TABLE", table), values)

    def _stored(self):
        return [row for (row,) in self.sql("SELECT to_jsonb(t.*) FROM THE_TABLE t")]

    def create(self, key, *texts, number=None):
        columns = [f"{key} text PRIMARY KEY", *(f"{name} text" for name in texts)]
        self.sql(
            f"CREATE TABLE THE_TABLE ({', '.join(columns + [f'{number} int'] * bool(number))})"
        )

    def put(self, document):
        self.remove(document["id"])
        self.sql(
            "INSERT INTO THE_TABLE SELECT * FROM json_populate_record(NULL::THE_TABLE, $1)",
            json.dumps(document),
        )

    def remove(self, key):
        self.sql("DELETE FROM THE_TABLE WHERE id = $1", key)

    def drop(self):
        self.sql("DROP TABLE IF EXISTS THE_TABLE")

    def search(self, word):
        return self.sql(
            "SELECT count(*) FROM THE_TABLE "
            "WHERE to_tsvector('simple', content) @@ to_tsquery('simple', $1)",
            word,
        ).fetchone()[0]

    @contextmanager
    def rejecting(self, key):
        self.sql(f"ALTER TABLE THE_TABLE ADD CONSTRAINT veto CHECK (id <> '{key}') NOT VALID")
        yield
        self.sql("ALTER TABLE THE_TABLE DROP CONSTRAINT veto")


class OpenSearchIndex(Index):
    write_marker = b"/_bulk"

    def __init__(self):
        from opensearchpy import OpenSearch

        super().__init__(port_of("opensearch"))
        self.url = f"opensearch+http://me:hunter2@127.0.0.1:{self.wire.port}"
        self.direct_url = f"opensearch+http://127.0.0.1:{port_of('opensearch')}"
        self.client = OpenSearch(f"http://127.0.0.1:{port_of('opensearch')}", timeout=120)

    def _stored(self):
        from opensearchpy.helpers import scan

        self.client.indices.refresh(index=self.name)
        return [hit["_source"] for hit in scan(self.client, index=self.name, size=5000)]

    def create(self, key, *texts, number=None):
        properties = {name: {"type": "text"} for name in (key, *texts)}
        properties |= {number: {"type": "integer"}} if number else {}
        self.client.indices.create(
            index=self.name, body={"mappings": {"dynamic": "strict", "properties": properties}}
        )

    def put(self, document):
        self.client.index(index=self.name, id=document["id"], body=document)

    def remove(self, key):
        self.client.delete(index=self.name, id=key)

    def drop(self):
        self.client.indices.delete(index=self.name, ignore_unavailable=True)

    def search(self, word):
        return self.client.count(index=self.name, body={"query": {"match": {"content": word}}})[
            "count"
        ]

    @contextmanager
    def rejecting(self, key):
        veto = {"fail": {"if": f"ctx.id == '{key}'", "message": "veto"}}
        self.client.ingest.put_pipeline(id=self.name, body={"processors": [veto]})
        self.client.indices.put_settings(index=self.name, body={"default_pipeline": self.name})
        yield
        self.client.indices.put_settings(index=self.name, body={"default_pipeline": None})


class AzureIndex(Index):
    write_marker = b"search.index"

    def __init__(self, service, port):
        super().__init__(port)
        self.service = service
        self.url = f"azure+http://127.0.0.1:{self.wire.port}"
        self.direct_url = f"azure+http://127.0.0.1:{port}"

    def _stored(self):
        return self.service.documents[self.name].values()

    def create(self, key, *texts, number=None):
        types = dict.fromkeys(texts, "String") | ({number: "Int32"} if number else {})
        self.service.definitions[self.name] = index_definition(key, **types) | {"name": self.name}
        self.service.documents[self.name] = {}

    def put(self, document):
        self.service.documents[self.name][document["id"]] = document

    def remove(self, key):
        del self.service.documents[self.name][key]

    def drop(self):
        self.service.definitions.pop(self.name, None)

    def search(self, word):
        return sum(word in document["content"].lower() for document in self._stored())

    @contextmanager
    def rejecting(self, key):
        self.service.item_status = {key: 400}.get
        yield
        self.service.item_status = lambda key: None


class FolderIndex(Index):
    """The example of docs/own-target.md, which has only the methods that a Target must have."""

    wire = None

    def __init__(self, folder):
        self.name, self.url = "sections", f"folder://{folder}"
        self._folder = Path(folder, self.name)

    def _stored(self):
        return [json.loads(path.read_text()) for path in self._folder.glob("documents/*")]

    def create(self, key, *texts, number=None):
        (self._folder / "documents").mkdir(parents=True)
        fields = [{"name": name} for name in (key, *texts)]
        fields += [{"name": number, "type": "int"}] * bool(number)
        (self._folder / "fields.json").write_text(json.dumps(fields))

    def _path(self, key):
        return self._folder / "documents" / hashlib.sha256(key.encode()).hexdigest()

    def put(self, document):
        self._path(document["id"]).write_text(json.dumps(document))

    def remove(self, key):
        self._path(key).unlink()

    def drop(self):
        shutil.rmtree(self._folder, ignore_errors=True)

    def search(self, word):
        return sum(word in document["content"].lower() for document in self._stored())


@contextmanager
def _folder_index():
    from pipelines.folder_target import FolderTarget

    def connect(address):
        return FolderTarget(Path(address.url.removeprefix("folder://"), address.index))

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Address, "connect", connect):
        yield FolderIndex(folder)


@contextmanager
def _served_index(kind):
    service = AzureSearch()
    with http_server(service) as port:
        makers = {
            "postgres": PostgresIndex,
            "opensearch": OpenSearchIndex,
            "azure": lambda: AzureIndex(service, port),
        }
        index = makers[kind]()
        try:
            yield index
        finally:
            index.wire.close()
            index.drop()


@contextmanager
def _sqlite_index():
    from tests.support.sqlite_index import SqliteIndex

    index = SqliteIndex()
    try:
        yield index
    finally:
        index.drop()


def search_index(kind):
    return {"folder": _folder_index, "sqlite": _sqlite_index}.get(
        kind, lambda: _served_index(kind)
    )()
