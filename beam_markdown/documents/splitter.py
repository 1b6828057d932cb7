"""One file to its documents, in any parsing mode."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NoReturn

from beam_markdown.documents.content import Content, storage_fields
from beam_markdown.documents.keys import position_key, stable_key, storage_path
from beam_markdown.documents.markdown import MarkdownDocuments
from beam_markdown.documents.schema import ROW_SCHEMA, section_schema, tree_schema
from beam_markdown.documents.settings import Settings
from beam_markdown.errors import FileError
from beam_markdown.mapping.conversion import find_field
from beam_markdown.mapping.fields import CONTENT_TYPE, MODIFIED, NAME, PATH, Document
from beam_markdown.mapping.mapper import Mapper, Unmapped
from beam_markdown.mapping.plan import MappingPlan
from beam_markdown.parsing.csv_rows import csv_rows
from beam_markdown.parsing.decoding import decode, decode_lines
from beam_markdown.parsing.front_matter import find_front_matter
from beam_markdown.parsing.json_rows import Row, json_lines_rows, json_rows
from beam_markdown.parsing.markdown import with_line_feeds

# Raise this when a release changes the documents of any file: the next run then reads them all.
RULES_VERSION = 2

_LONGEST_LIST = 2000

Warn = Callable[[str], None]


class Splitter:
    """Making one checks the mappings. `documents` raises FileError, perhaps while iterating."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._markdown = MarkdownDocuments(settings)
        if not settings.is_markdown:
            default = ROW_SCHEMA
        elif settings.is_one_per_file:
            default = tree_schema(bool(settings.link))
        else:
            default = section_schema(
                settings.depth, settings.header_path, settings.search_text, bool(settings.link)
            )
        rules = (rule.partition("=") for rule in settings.skip)
        self._skipped = [(name.strip(), value.strip()) for name, _, value in rules]
        plan = MappingPlan(settings, default)
        self._mappers = {flag: Mapper(plan, settings, flag) for flag in (False, True)}
        self._requested = {feed.steps[0] for feed in plan.feeds}
        self._is_plain = plan.schema == default and not plan.feeds and settings.is_markdown
        self.schema = plan.schema
        self.keys_come_from_data = self._mappers[False].keys_come_from_data
        self.needs_properties = bool(
            settings.data_source or self._requested & {MODIFIED, CONTENT_TYPE}
        )

    def documents(self, path: str, file: Content, warn: Warn) -> Iterable[Document]:
        try:
            documents = self._documents(path, file, warn)
        except Exception as error:
            _fail_the_file(error)
        return documents if isinstance(documents, list) else _guarded(documents)

    def _documents(self, path: str, file: Content, warn: Warn) -> Iterable[Document]:
        if self._is_plain:
            return self._markdown_documents(path, file.data, warn)
        if self.keys_come_from_data:
            return self._unique(lambda warn: self._mapped(path, file, warn), warn)
        documents = map(itemgetter(1), self._mapped(path, file, warn))
        # Rows and very many sections stay a stream, as they may not fit in memory.
        first = list(islice(documents, _LONGEST_LIST * self._settings.is_markdown))
        is_all = self._settings.is_markdown and len(first) < _LONGEST_LIST
        return first if is_all else chain(first, documents)

    def _markdown_documents(
        self, path: str, content: bytes | str, warn: Warn
    ) -> Iterable[Document]:
        text = decode(content, self._settings.encoding)
        sections, front_matter, warning = self._markdown.parse(path, text)
        if warning:
            self._refuse_if_maybe_skipped(text, warning)
            warn(warning)
        if front_matter and (self._is_deleted(front_matter) or self._is_skipped(front_matter)):
            return []
        return self._markdown.build(path, text, sections, front_matter)

    def _is_skipped(self, front_matter: dict[str, Any]) -> bool:
        for name, wanted in self._skipped:
            value = find_field(front_matter, name)
            values = value if isinstance(value, list) else [value]
            if any(_has_value({name: item}, name, wanted) for item in values):
                return True
        return False

    def _refuse_if_maybe_skipped(self, text: str, warning: str) -> None:
        """A slip in a draft's front matter must not publish it."""
        if self._skipped and (found := find_front_matter(with_line_feeds(text))):
            block = text[: found.end].lower()
            for name, wanted in self._skipped:
                if name.lower() in block and wanted.lower() in block:
                    raise FileError(f"--skip {name}={wanted} may apply, but its {warning}")

    def _is_deleted(self, values: dict[str, Any]) -> bool:
        source = self._settings.data_source
        if not source or not source.soft_delete_field:
            return False
        return _has_value(values, source.soft_delete_field, source.soft_delete_value)

    def _mapped(self, path: str, file: Content, warn: Warn) -> Iterable[tuple[int, Document]]:
        settings = self._settings
        metadata = file.properties.metadata if settings.data_source and file.properties else None
        if metadata and (
            _has_value(metadata, "AzureSearch_Skip", "true") or self._is_deleted(metadata)
        ):
            return ()
        has_semicolons = False
        sources: Iterable[Unmapped]
        if settings.is_markdown:
            documents = self._markdown_documents(path, file.data, warn)
            sources = (
                (doc.get("start_line", 1), at, doc["id"], doc)
                for at, doc in enumerate(documents, 1)
            )
        else:
            has_semicolons, rows = self._rows(file.data, warn)
            sources = self._keyed_rows(path, rows)
        if metadata:
            sources = ((place, at, key, own | metadata | own) for place, at, key, own in sources)
        requested = storage_fields(path, file, self._requested)
        return self._mappers[has_semicolons].apply(storage_path(path, settings), sources, requested)

    def _keyed_rows(self, path: str, rows: Iterator[Row]) -> Iterator[Unmapped]:
        stored = storage_path(path, self._settings)
        storage = {PATH: stored, NAME: path.rpartition("/")[2]}
        generate_key = position_key if self._settings.keys == "position" else stable_key
        is_whole = self._settings.is_one_per_file
        for number, (place, row) in enumerate(rows, 1):
            if self._is_deleted(row):
                continue
            if PATH in row or NAME in row:
                raise FileError(f"has its own field {PATH} or {NAME}. Rename it.")
            row |= storage
            yield place, number, generate_key(stored, None if is_whole else number), row

    def _rows(self, content: bytes | str, warn: Warn) -> tuple[bool, Iterator[Row]]:
        """Whether semicolons separate the cells, and the rows."""
        settings = self._settings
        if settings.parsing_mode in ("json", "jsonArray"):
            text, is_array = decode(content, settings.encoding), not settings.is_one_per_file
            return False, json_rows(text, settings.document_root, is_array=is_array)
        lines = decode_lines(content, settings.encoding)
        if settings.parsing_mode == "jsonLines":
            return False, json_lines_rows(lines)
        has_header = settings.header_row or not settings.columns
        delimiter, rows = csv_rows(lines, settings.delimiter, settings.columns, has_header, warn)
        return delimiter == ";", rows

    def _unique(
        self, read: Callable[[Warn], Iterable[tuple[int, Document]]], warn: Warn
    ) -> Iterator[Document]:
        """Let each key through once. To keep the last, read twice: a file's rows may not fit."""
        key_field, unit = self.schema.key, self._mappers[False].place
        if self._settings.on_duplicate_key == "last":
            last = {doc[key_field]: at for at, (_, doc) in enumerate(read(lambda _: None))}
            yield from (doc for at, (_, doc) in enumerate(read(warn)) if last[doc[key_field]] == at)
            return
        places: dict[str, int] = {}
        for place, document in read(warn):
            key = document[key_field]
            if key in places:
                raise FileError(
                    f"{unit}s {places[key]} and {place} both have the key {key!r}. Map a unique "
                    "value to the key, or keep the last with --on-duplicate-key last."
                )
            places[key] = place
            yield document


def _guarded(documents: Iterable[Document]) -> Iterator[Document]:
    try:
        yield from documents
    except Exception as error:
        _fail_the_file(error)


def _fail_the_file(error: Exception) -> NoReturn:
    """Whatever one file's content raises, the other files must go on."""
    if isinstance(error, FileError):
        raise error
    raise FileError(
        f"could not be split ({type(error).__name__}: {error!s:.200}). "
        "Leave it out with --exclude, and report this."
    ) from error


def _has_value(values: dict[str, Any], name: str, wanted: str) -> bool:
    value = find_field(values, name)
    return value is not None and str(value).lower() == wanted.lower()
