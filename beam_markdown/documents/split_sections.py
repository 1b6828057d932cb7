"""The splitter as one function."""

from functools import lru_cache
from typing import Any

from beam_markdown.documents.markdown import MarkdownDocuments
from beam_markdown.documents.options import load_settings
from beam_markdown.errors import SettingsError
from beam_markdown.parsing.markdown import parse_markdown
from beam_markdown.parsing.section import Section

_OPTIONS = {
    *("header_depth", "keep_empty", "anchors", "search_text"),
    *("max_chars", "max_tokens", "tokenizer", "overlap", "header_path"),
}


def split_sections(text: str, *, file_name: str = "", **options: Any) -> list[Section]:
    """The sections of a Markdown text, in order.

    A `file_name` that ends in .mdx has the text read as MDX, and names the page in search text.
    Options: `header_depth`, `keep_empty`, `anchors`, `search_text`, `max_chars`, `max_tokens`,
    `tokenizer`, `overlap` and `header_path`. Raises FileError past a limit of nesting.
    """
    if not isinstance(text, str):
        raise TypeError(
            f"split_sections takes text, not {type(text).__name__}. Read or decode the file first."
        )
    text = text.removeprefix("\ufeff")
    if options or file_name:
        return list(_configured(**options).parse(file_name, text)[0])
    return list(parse_markdown(text)[0])


@lru_cache(maxsize=32)
def _configured(**options: Any) -> MarkdownDocuments:
    if unknown := options.keys() - _OPTIONS:
        raise SettingsError(f"split_sections takes no option {min(unknown)!r}.")
    return MarkdownDocuments(load_settings(**options))
