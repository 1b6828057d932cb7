"""Apply a mapping plan to the documents of a file."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from beam_markdown.errors import FileError
from beam_markdown.mapping.conversion import as_string, json_text, make_converter
from beam_markdown.mapping.fields import Document
from beam_markdown.mapping.functions import make_function
from beam_markdown.mapping.key_encoding import azure_identity, check_key
from beam_markdown.mapping.options import MappingOptions
from beam_markdown.mapping.plan import DOCUMENT_KEY, FILE_FIELDS, Feed, MappingPlan
from beam_markdown.mapping.pointers import Getter, make_getter
from beam_markdown.parsing.spellings import Spelling

# A field's name, how to get its value, and how to fit that unless it fits already.
_Rule = tuple[str, Getter, Callable[[Any], Any] | None]
# A row's or section's place in its file, its number there, its generated key, and its fields.
Unmapped = tuple[int, int, str, Document]


class Mapper:
    def __init__(self, plan: MappingPlan, settings: MappingOptions, has_semicolons: bool) -> None:
        spelling = Spelling(settings.decimal_mark, settings.date_order, has_semicolons)
        self._key = plan.key
        self._keeps_defaults = settings.index is None
        self.place = "element" if settings.parsing_mode in ("json", "jsonArray") else "line"
        self._file_rules: list[_Rule] = []
        self._rules: list[_Rule] = []
        self._key_rule: _Rule | None = None
        self._needs_key = False
        for feed in plan.feeds:
            getter = make_getter(feed.steps, feed.field.repeated)
            if feed.field.name != plan.key:
                is_plain = feed.fits and not (feed.mapping and feed.mapping.function)
                fit = None if is_plain else _fit(feed, make_converter(feed.field, spelling))
                rule = feed.field.name, getter, fit
                is_per_file = feed.steps[0] in FILE_FIELDS and settings.is_markdown
                (self._file_rules if is_per_file else self._rules).append(rule)
            elif feed.steps != [DOCUMENT_KEY] or (feed.mapping and feed.mapping.function):
                self._key_rule, self._needs_key = (plan.key, getter, _fit(feed, check_key)), True
        if not settings.is_markdown and all(feed.field.name != plan.key for feed in plan.feeds):
            # A row's own field of the key's name wins over the generated key.
            self._key_rule = plan.key, make_getter([plan.key], False), check_key
        self.keys_come_from_data = self._key_rule is not None
        self._fed = {name for name, _, _ in (*self._rules, *self._file_rules)}
        self._is_markdown = settings.is_markdown
        self._is_one_per_file = settings.is_one_per_file
        self._wants_identity = any(feed.steps[0] == DOCUMENT_KEY for feed in plan.feeds)

    def apply(
        self, path: str, sources: Iterable[Unmapped], requested: dict[str, Any]
    ) -> Iterator[tuple[int, Document]]:
        """The documents with their places. `requested` fields are there only to be mapped."""
        shared = None
        for place, number, key, source in sources:
            if self._wants_identity:
                identity = azure_identity(path, None if self._is_one_per_file else number)
                requested[DOCUMENT_KEY] = identity
            source |= requested
            if shared is None:
                shared = self._compute(self._file_rules, source, place)
            mapped = self._compute(self._rules, source, place)
            mapped |= shared
            if self._key_rule:
                key = self._key_from_data(self._key_rule, source, place) or key
            if not self._keeps_defaults:
                yield place, {self._key: key, **mapped}
                continue
            for name in requested:
                del source[name]
            if not self._fed.isdisjoint(source):
                source = {name: value for name, value in source.items() if name not in self._fed}
            document = source if self._is_markdown else {self._key: key, **source}
            document |= mapped
            document[self._key] = key
            yield place, document

    def _key_from_data(self, rule: _Rule, source: Document, place: int) -> str | None:
        key: str | None = self._compute([rule], source, place).get(self._key)
        if key is None and self._needs_key:
            raise FileError(f"{self.place} {place} has no value for the key {self._key!r}")
        return key

    def _compute(self, rules: list[_Rule], source: Document, place: int) -> Document:
        values = {}
        for name, get, fit in rules:
            if (value := get(source)) is None:
                continue
            try:
                if fit is None:
                    values[name] = value
                elif (fitted := fit(value)) is not None:
                    values[name] = fitted
            except ValueError as error:
                raise FileError(
                    f"{self.place} {place}: {value!r:.80} does not fit the field {name!r}: {error}"
                ) from None
        return values


def _fit(feed: Feed, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    if feed.mapping and feed.mapping.function:
        function = make_function(feed.mapping.function, feed.mapping.parameters)
        makes_text = feed.mapping.function.lower() not in ("tojson", "jsonarraytostringcollection")

        def fit(value: Any) -> Any:
            if value == "" and not makes_text:
                return None  # an empty cell
            result = function(as_string(value))
            return None if result is None else convert(result)

        return fit
    if feed.steps == ["front_matter"] and feed.field.type == "string":
        return json_text
    return convert
