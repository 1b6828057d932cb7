"""Everything that decides which files are read and which documents they give."""

from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from beam_markdown import choices
from beam_markdown.documents.links import check_link_template
from beam_markdown.errors import SettingsError
from beam_markdown.mapping.fields import Schema
from beam_markdown.mapping.options import DataSource, FieldMapping
from beam_markdown.parsing.decoding import find_encoding

_Positive = Annotated[int, Meta(gt=0)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Build these with `load_settings`, which checks them. docs/commands.md explains each."""

    parsing_mode: choices.ParsingMode = "markdown"
    submode: choices.Submode = "oneToMany"
    header_depth: choices.HeaderDepth = "h6"
    keep_empty: bool = False
    keys: choices.Keys = "stable"
    base_url: str | None = None
    encoding: str = "utf-8"

    max_chars: _Positive | None = None
    max_tokens: _Positive | None = None
    tokenizer: str | None = None
    overlap: Annotated[int, Meta(ge=0)] = 0
    header_path: bool = False

    search_text: bool = False
    anchors: choices.Anchors = "github"
    link: str | None = None
    # Whichever way it is given, it is kept as a tuple of "FIELD=VALUE".
    skip: tuple[str, ...] | dict[str, str | bool | int] | str = ()

    document_root: str = ""
    delimiter: Annotated[str, Meta(pattern='^[^"\r\n ]$')] | None = None
    columns: tuple[str, ...] = ()
    header_row: bool | None = None
    decimal_mark: choices.DecimalMark | None = None
    date_order: choices.DateOrder | None = None

    mappings: tuple[FieldMapping, ...] = ()
    index: Schema | None = None
    data_source: DataSource | None = None
    on_duplicate_key: choices.OnDuplicateKey = "fail"

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    hidden: bool = False
    max_file_bytes: _Positive = 256 * 2**20
    max_failed_items: Annotated[int, Meta(ge=-1)] = 0

    def __post_init__(self) -> None:
        rules = [self.skip] if isinstance(self.skip, str) else self.skip
        if isinstance(rules, dict):
            rules = [f"{k}={v if isinstance(v, str) else str(v).lower()}" for k, v in rules.items()]
        force_setattr(self, "skip", tuple(rules))

    @property
    def depth(self) -> int:
        return int(self.header_depth[1])

    @property
    def is_markdown(self) -> bool:
        return self.parsing_mode == "markdown"

    @property
    def is_one_per_file(self) -> bool:
        return self.submode == "oneToOne" if self.is_markdown else self.parsing_mode == "json"

    def name_of(self, path: str) -> str:
        """A file's path below SOURCE."""
        return path.removeprefix(self.base_url or "").lstrip("/")

    def to_dict(self) -> dict[str, Any]:
        """As JSON gives them back, so that stored settings compare equal."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    def check(self) -> None:
        """Refuse options that contradict each other, or that would have no effect."""
        find_encoding(self.encoding)
        if self.base_url is not None:
            refuse_credentials(self.base_url, "--base-url")
        if self.link is not None:
            refuse_credentials(self.link, "--link")
            check_link_template(self.link)
        cap = self.max_chars or self.max_tokens
        is_csv = self.parsing_mode == "delimitedText"
        problems = {
            "give --max-chars or --max-tokens, not both.": self.max_chars and self.max_tokens,
            "give both --max-tokens and --tokenizer, a Hugging Face name or a tokenizer.json.": (
                bool(self.max_tokens) != bool(self.tokenizer)
            ),
            "--overlap needs a larger --max-chars or --max-tokens.": (
                self.overlap and self.overlap >= (cap or 0)
            ),
            "a size cap and --header-path work on Markdown sections, in the submode oneToMany.": (
                (cap or self.header_path) and (self.is_one_per_file or not self.is_markdown)
            ),
            "--search-text works on Markdown sections, in the submode oneToMany.": (
                self.search_text and (self.is_one_per_file or not self.is_markdown)
            ),
            "--anchors, --link and --skip work on Markdown files.": (
                (self.anchors != "github" or self.link or self.skip) and not self.is_markdown
            ),
            "--skip takes FIELD=VALUE, such as draft=true.": not all(
                part.strip() for rule in self.skip for part in rule.partition("=")
            ),
            "--document-root needs --parsing-mode json or jsonArray.": (
                self.document_root and self.parsing_mode not in ("json", "jsonArray")
            ),
            "--delimiter and --columns need --parsing-mode delimitedText.": (
                (self.delimiter or self.columns) and not is_csv
            ),
            "a file with no header row needs --columns (delimitedTextHeaders).": (
                self.header_row is False and not self.columns
            ),
            "--columns names a column twice.": len(set(self.columns)) < len(self.columns),
        }
        for problem, is_present in problems.items():
            if is_present:
                raise SettingsError(problem)


def refuse_credentials(url: str, what: str) -> None:
    """Paths go into documents, state and summaries, so they must not carry secrets."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise SettingsError(f"{what} is not a valid URL.") from None
    query = parts.query.lower()
    if parts.netloc and ("@" in parts.netloc or any(s in query for s in ("sig", "token", "key="))):
        raise SettingsError(
            f"{what} holds credentials, which would be stored. "
            "Leave them out, and give them through the environment."
        )
