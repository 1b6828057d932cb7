"""The settings that field mappings depend on."""

from typing import Any, Protocol

from msgspec import Struct

from beam_markdown import choices
from beam_markdown.mapping.fields import Schema


class FieldMapping(Struct, frozen=True, omit_defaults=True):
    source: str
    target: str
    function: str | None = None
    parameters: dict[str, Any] = {}


class DataSource(Struct, frozen=True, omit_defaults=True):
    """What is used of an Azure data source. Its credentials are never read."""

    container: str = ""
    folder: str = ""
    soft_delete_field: str | None = None
    soft_delete_value: str = ""


class MappingOptions(Protocol):
    """The part of `Settings` that this package reads."""

    @property
    def parsing_mode(self) -> choices.ParsingMode: ...
    @property
    def is_markdown(self) -> bool: ...
    @property
    def is_one_per_file(self) -> bool: ...
    @property
    def columns(self) -> tuple[str, ...]: ...
    @property
    def decimal_mark(self) -> choices.DecimalMark | None: ...
    @property
    def date_order(self) -> choices.DateOrder | None: ...
    @property
    def mappings(self) -> tuple[FieldMapping, ...]: ...
    @property
    def index(self) -> Schema | None: ...
    @property
    def data_source(self) -> DataSource | None: ...
