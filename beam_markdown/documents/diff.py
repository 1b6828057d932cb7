"""Compare the documents that a file gives now with those it gave before."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

import msgspec

from beam_markdown.documents.schema import Action, Change, change
from beam_markdown.mapping.fields import Document, Schema

_HALF = 12
_canonical = msgspec.json.Encoder(order="sorted").encode


def digest(data: bytes) -> bytes:
    return sha256(data).digest()[:_HALF]


class Fingerprints:
    """A fingerprint is a digest of a document's text and headers, then one of the rest."""

    def __init__(self, schema: Schema) -> None:
        self.key = schema.key
        self._metadata = [field.name for field in schema.fields if field.metadata]
        self._listed = {field.name for field in schema.fields} if schema.has_blob_metadata else None

    def of(self, document: Document) -> bytes:
        text = document.copy()
        rest = {name: text.pop(name) for name in self._metadata if name in text}
        if self._listed:
            rest |= {name: text.pop(name) for name in text.keys() - self._listed}
        if type(headers := text.get("sections")) is dict:
            # Another header depth adds or drops unset levels, which leaves the headers as they are.
            text["sections"] = {level: name for level, name in headers.items() if name != ""}
            rest["sections"] = list(headers)
        return digest(_canonical(text)) + digest(_canonical(rest))

    def keyed(self, document: Document) -> tuple[str, bytes]:
        return document[self.key], self.of(document)


class FileDiff:
    """Reads `previous` only as far as it must, so aligned files of any size take no memory."""

    def __init__(self, previous: Iterable[tuple[str, bytes]], fingerprints: Fingerprints) -> None:
        self._unread = iter(previous)
        self._unmatched: dict[str, bytes] = {}
        self._fingerprints = fingerprints

    def action(self, key: str, document: Document) -> Action | None:
        """What the current `document` does to its key, if anything."""
        before = self._unmatched.pop(key, None)
        if before is None:
            for old_key, before in self._unread:
                if old_key == key:
                    break
                self._unmatched[old_key] = before
            else:
                return "add"
        now = self._fingerprints.of(document)
        if now == before:
            return None
        return "move" if now[:_HALF] == before[:_HALF] else "update"

    def stale_keys(self) -> Iterator[str]:
        """The previous keys that no current document has. Call it last."""
        yield from self._unmatched
        yield from (key for key, _ in self._unread)


def find_changes(
    run: int,
    path: str,
    current: Iterable[Document],
    previous: Iterable[tuple[str, bytes]],
    fingerprints: Fingerprints,
) -> Iterator[Change]:
    """The changes of one file, writes before deletes. `previous` is keys with fingerprints."""
    diff = FileDiff(previous, fingerprints)
    for document in current:
        if action := diff.action(key := document[fingerprints.key], document):
            yield change(run, action, key, path, document)
    for key in diff.stale_keys():
        yield change(run, "delete", key, path, None)
