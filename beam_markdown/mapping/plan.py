"""Plan which source feeds each field, and derive the schema of the result."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.fields import (
    CONTENT_TYPE,
    EXTENSION,
    MD5,
    MODIFIED,
    NAME,
    PATH,
    SEARCH_TEXT,
    SIZE,
    URL,
    Field,
    Schema,
    check_field_name,
)
from beam_markdown.mapping.functions import function_name
from beam_markdown.mapping.options import FieldMapping, MappingOptions
from beam_markdown.mapping.pointers import resolve
from beam_markdown.parsing.json_rows import pointer_steps

DOCUMENT_KEY = "AzureSearch_DocumentKey"
FILE_FIELDS = frozenset((PATH, NAME, SIZE, MD5, MODIFIED, CONTENT_TYPE, EXTENSION, "front_matter"))

_ON_REQUEST = (
    Field(SIZE, "long", metadata=True),
    Field(MODIFIED, "timestamp", metadata=True),
    *(Field(name, metadata=True) for name in (MD5, CONTENT_TYPE, EXTENSION, DOCUMENT_KEY)),
)


class Feed(NamedTuple):
    """One output field and the pointer to its source, which `fits` if it is of the same type."""

    field: Field
    steps: list[str]
    mapping: FieldMapping | None = None
    fits: bool = False


class MappingPlan:
    """`feeds` are the fields to compute. With no index, they go on top of the default ones."""

    def __init__(self, settings: MappingOptions, default: Schema) -> None:
        self._settings = settings
        self._default = default
        known = (f for f in (*default.fields, *_ON_REQUEST) if f.name != default.key)
        self._sources = {field.name.lower(): field for field in known}
        self._is_open = default.open or settings.data_source is not None
        self.key = (settings.index or default).key
        self.feeds = self._plan_feeds()
        self.schema = self._derive_schema()
        if default.search_text and not self.schema.search_text:
            raise SettingsError(_no_field_for("--search-text", SEARCH_TEXT))
        is_linked = any(feed.steps == [URL] for feed in self.feeds)
        if settings.index and URL in self._sources and not is_linked:
            raise SettingsError(_no_field_for("--link", URL))

    def _plan_feeds(self) -> list[Feed]:
        feeds: dict[str, Feed] = {}
        for mapping in self._settings.mappings:
            feed = self._explicit_feed(mapping)
            if feeds.setdefault(feed.field.name.lower(), feed) is not feed:
                raise SettingsError(f"two mappings have the target {mapping.target!r}. Keep one.")
        cancelled = {feed.steps[0].lower() for feed in feeds.values() if len(feed.steps) == 1}
        for field in self._settings.index.fields if self._settings.index else ():
            name = field.name.lower()
            if name in feeds or name in cancelled:
                continue
            if source := self._sources.get(name):
                feeds[name] = Feed(
                    _fitted(field, source, source.metadata),
                    [source.name],
                    None,
                    _is_same(field, source),
                )
            elif self._is_open and field.name != self.key:
                is_blob_metadata = not (self._default.open or field.repeated)
                feeds[name] = Feed(replace(field, metadata=is_blob_metadata), [field.name])
        return list(feeds.values())

    def _explicit_feed(self, mapping: FieldMapping) -> Feed:
        steps, source, is_metadata = self._find_source(mapping.source)
        function = mapping.function and function_name(mapping.function)
        if function:
            source = Field(
                source.name,
                "json" if function == "toJson" else "string",
                repeated=function == "jsonArrayToStringCollection",
            )
        index = self._settings.index
        targets = {field.name.lower(): field for field in (index or self._default).fields}
        target = targets.get(mapping.target.lower())
        if index and not target:
            raise SettingsError(
                f"the mapping from {mapping.source!r} has the target {mapping.target!r}, which the "
                f"index lacks. Its fields are {', '.join(f.name for f in index.fields)}."
            )
        if target and (index or target.name == self.key):
            return Feed(
                _fitted(target, source, is_metadata), steps, mapping, _is_same(target, source)
            )
        name = target.name if target else check_field_name(mapping.target)
        field = replace(source, name=name, optional=True, metadata=is_metadata)
        return Feed(field, steps, mapping, _is_same(field, source))

    def _find_source(self, pointer: str) -> tuple[list[str], Field, bool]:
        columns = self._settings.columns
        is_column = self._settings.parsing_mode == "delimitedText" and pointer[:1] != "/"
        steps = [pointer] if is_column else pointer_steps(pointer) or [pointer]
        if root := self._sources.get(steps[0].lower()):
            if found := resolve(steps, root):
                return *found, root.metadata
        elif steps[0].lower() == self._default.key and not self._default.open:
            return [self._default.key], Field(self._default.key), True
        elif self._default.open:
            if not columns or steps[0].lower() in map(str.lower, columns):
                is_text = self._settings.parsing_mode == "delimitedText"
                return steps, Field(steps[0], "string" if is_text else "json"), False
        elif self._is_open and len(steps) == 1:
            return steps, Field(steps[0]), True  # blob metadata
        names = (*columns, *_pointers(self._sources.values()))
        raise SettingsError(
            f"the mapping from {pointer!r} can never match. With these settings the sources are "
            f"{', '.join(names)}; blob metadata needs --data-source."
        )

    def _derive_schema(self) -> Schema:
        index = self._settings.index
        fields = {field.name: field for field in (index or self._default).fields}
        fields |= {feed.field.name: feed.field for feed in self.feeds}
        fields[self.key] = Field(self.key)
        fed = {feed.field.name for feed in self.feeds}

        def holder(source: str | None) -> str | None:
            if not index and source not in fed:
                return source
            plain = (f for f in self.feeds if not (f.mapping and f.mapping.function))
            return next((f.field.name for f in plain if f.steps == [source]), None)

        return Schema(
            tuple(fields.values()),
            self.key,
            path=holder(PATH),
            content=holder(self._default.content),
            header_path=holder(self._default.header_path),
            open=self._is_open and not index,
            search_text=holder(self._default.search_text),
        )


def _no_field_for(flag: str, name: str) -> str:
    return (
        f"no field would hold what {flag} gives. Add the field {name!r} to the index, "
        f"or fill another with --map FIELD={name}."
    )


def _is_same(target: Field, source: Field) -> bool:
    return target.type == source.type != "record" and not (target.repeated or source.repeated)


def _fitted(target: Field, source: Field, is_metadata: bool) -> Field:
    """Older samples declare the section tree as one object, though it is a list at each level."""
    children = {child.name.lower(): child for child in source.fields}
    return replace(
        target,
        metadata=is_metadata,
        repeated=target.repeated or (source.repeated and target.type == "record"),
        fields=tuple(
            _fitted(child, children.get(child.name.lower(), child), False)
            for child in target.fields
        ),
    )


def _pointers(fields: Iterable[Field]) -> Iterator[str]:
    for field in fields:
        if field.fields and not field.repeated:
            yield from (f"/{field.name}/{child.name}" for child in field.fields)
        else:
            yield field.name
