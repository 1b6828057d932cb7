"""Compare a search index with OUTPUT, parent path by parent path, and mend it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from beam_markdown.delivery.indexes import ensure_index, stored_documents
from beam_markdown.delivery.sender import Outcome, Sender
from beam_markdown.delivery.shaping import Shaper
from beam_markdown.documents.diff import digest
from beam_markdown.errors import RunError
from beam_markdown.indexing.shrinkage import check_shrinkage
from beam_markdown.mapping.conversion import find_field
from beam_markdown.mapping.fields import PATH, Document
from beam_markdown.mapping.functions import make_function
from beam_markdown.output.cursors import MAX_RETRIES, read_cursor, write_cursor
from beam_markdown.output.folder import Output
from beam_markdown.output.parts import failed_files
from beam_markdown.output.state import Commit
from beam_markdown.source.folder import top_folder
from beam_markdown.targets.address import Address
from beam_markdown.targets.target import Item

_canonical = msgspec.json.Encoder(order="sorted").encode
_decode_token = make_function("base64Decode", {})


class Findings(Struct):
    """Keys, each with its parent path."""

    missing: dict[str, str] = {}
    stale: dict[str, str] = {}
    differing: dict[str, str] = {}
    # Our keys, on documents that lie outside our base URL and so are not ours to touch.
    taken: dict[str, str] = {}
    matching: int = 0
    lost_files: int = 0
    indexed_files: int = 0

    def by_path(self) -> dict[str, dict[str, list[str]]]:
        paths: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for kind in ("missing", "stale", "differing", "taken"):
            for key, path in getattr(self, kind).items():
                paths[path][kind].append(key)
        return dict(sorted(paths.items()))


class Audit:
    """Holds every key in memory, about 200 bytes each. Methods raise TargetError."""

    def __init__(self, output: Output, commit: Commit, address: Address) -> None:
        self._output = output
        self._commit = commit
        self._address = address
        self._schema = commit.schema
        self._sender = Sender(address, self._schema, None)

    def close(self) -> None:
        self._sender.target.close()

    def compare(self) -> Findings:
        shaper = self._sender.find_shaper()
        held, readable, filled = {}, set(), self._filled_fields()
        if shaper:
            wanted = [name for name in shaper.columns if name.lower() in filled]
            path_field = self._path_field()
            for key, document in self._sender.target.scan(
                list({*wanted, *filter(None, [path_field])})
            ):
                readable = document.keys() & wanted
                path = document.get(path_field or "") or _path_in_key(key)
                held[key] = str(path), _digest(shaper, document, readable)
        scope = self._scope()
        findings = Findings(indexed_files=len({p for p, _ in held.values() if p.startswith(scope)}))
        current = set()
        for key, path, document in stored_documents(self._output, self._commit):
            current.add(path)
            if not shaper or key not in held:
                findings.missing[key] = path
                continue
            held_path, held_digest = held.pop(key)
            if held_digest == _digest(shaper, shaper.whole(document), readable):
                findings.matching += 1
            else:
                is_ours = not held_path or held_path.startswith(scope)
                (findings.differing if is_ours else findings.taken)[key] = path
        # What the index holds of a file that we could not read may well be right.
        failed = {failure.path for failure in failed_files(self._output, self._commit)}
        folders = tuple(failure.path for failure in self._commit.failed_folders)
        for key, (path, _) in held.items():
            spellings = (path, unquote(path))  # Azure's indexer stores encoded URLs
            is_spared = any(p in failed or p.startswith(folders) for p in spellings)
            if path.startswith(scope) and not is_spared:
                findings.stale[key] = path
        gone = set(findings.stale.values()) - current
        findings.lost_files = sum(unquote(path) not in current for path in gone)
        return findings

    def _filled_fields(self) -> set[str]:
        """Others may fill the remaining fields of the index, such as its vectors."""
        documents = stored_documents(self._output, self._commit)
        names = {name for _, _, document in documents for name in document}
        names.update(field.name for field in self._schema.fields if field.metadata)
        return {name.lower() for name in names}

    def _path_field(self) -> str | None:
        columns = {c.name: c.name for c in self._sender.target.columns(self._schema.key) or ()}
        name: str | None = find_field(columns, self._schema.path or PATH)
        return name

    def _scope(self) -> str:
        summary = self._commit.summary
        folder = (summary.settings.get("data_source") or {}).get("folder", "")
        return summary.base_url + top_folder(summary.source, folder)

    def repair(
        self, findings: Findings, max_shrink: float, definition: Mapping[str, Any] | None
    ) -> tuple[Outcome, int]:
        """What was sent, and how many documents are left to the next run, which embeds them."""
        held = findings.matching + len(findings.differing) + len(findings.stale)
        if refusal := check_shrinkage(
            files=(findings.lost_files, findings.indexed_files),
            documents=(len(findings.stale) - len(findings.missing), held),
            max_shrink=max_shrink,
        ):
            raise RunError(refusal)
        if self._output.latest_run() != self._commit.run:
            raise RunError("a run committed while the index was being read. Try again.")
        wrong = findings.missing | findings.differing
        outcome, deferred = Outcome(), 0
        cursor = read_cursor(self._output, repr(self._address))
        if cursor and cursor.model:
            deferred = len(wrong)
            cursor.retry |= wrong if deferred <= MAX_RETRIES else {}
            cursor.is_loaded &= deferred <= MAX_RETRIES
            write_cursor(self._output, cursor)
        elif wrong:
            if not self._sender.find_shaper():
                ensure_index(self._sender, self._output, self._commit, None, definition)
            documents = stored_documents(self._output, self._commit)
            self._send(
                (Item("replace", *found) for found in documents if found[0] in wrong), outcome
            )
        self._send((Item("delete", *stale, {}) for stale in findings.stale.items()), outcome)
        if not outcome.outage and (findings.stale or len(wrong) > deferred):
            self._sender.target.refresh()
        return outcome, deferred

    def _send(self, items: Iterator[Item], outcome: Outcome) -> None:
        while batch := list(islice(items, 2000)):
            outcome.add(self._sender.send(batch))


def _digest(shaper: Shaper, document: Document, names: set[str]) -> bytes:
    return digest(_canonical({n: v for n, v in shaper.comparable(document).items() if n in names}))


def _path_in_key(key: str) -> str:
    """An index that lacks the path field still has the path in Azure's kind of key."""
    try:
        identity: str = _decode_token(key)
    except ValueError:
        return ""
    path, _, number = identity.rpartition(";")
    return (path if number.isdecimal() else identity) if "/" in identity else ""
