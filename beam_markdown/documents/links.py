"""The address of a section on its published site."""

import posixpath
import re
from typing import Any
from urllib.parse import quote, unquote

from beam_markdown.errors import SettingsError
from beam_markdown.parsing.search_text import FOLDER_PAGES

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_PAGE_AND_ENDING = re.compile(r"\{page\}(/|\.html?)?")


def check_link_template(template: str) -> None:
    names = set(_PLACEHOLDER.findall(template))
    if unknown := names - {"page", "path", "anchor"}:
        raise SettingsError(
            f"--link has the unknown placeholder {{{min(unknown)}}}. "
            "Use {page}, {path} and {anchor}."
        )
    if not names & {"page", "path"}:
        raise SettingsError(
            "--link needs {page} or {path}, as in https://docs.example.com/{page}/#{anchor}."
        )


class PageLinks:
    """The links of one file. `name` is its path below SOURCE."""

    def __init__(self, template: str, name: str, front_matter: dict[str, Any]) -> None:
        page = quote(_page(name, front_matter))
        is_complete = not page or page.endswith((".html", ".htm"))
        filled = _PAGE_AND_ENDING.sub(
            lambda m: page + ("" if is_complete else m[1] or ""), template
        )
        self._template = filled.replace("{path}", quote(name))

    def to(self, anchor: str) -> str:
        template = self._template if anchor else self._template.replace("#{anchor}", "")
        return template.replace("{anchor}", quote(anchor))


def _page(name: str, front_matter: dict[str, Any]) -> str:
    folder, stem = posixpath.split(posixpath.splitext(name)[0])
    page = folder if stem.lower() in FOLDER_PAGES else posixpath.join(folder, stem)
    for field in ("permalink", "url", "slug"):
        value = front_matter.get(field)
        # A colon marks another site's address, or one of Jekyll's patterns.
        if type(value) in (str, int) and value != "" and ":" not in str(value):
            parent = posixpath.dirname(page) if field == "slug" else ""
            return posixpath.normpath(posixpath.join("/", parent, unquote(str(value)))).strip("/")
    return page
