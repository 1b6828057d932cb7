"""The address of a section on its published site."""

import posixpath
import re
from typing import Any
from urllib.parse import quote, unquote

from beam_markdown.errors import SettingsError
from beam_markdown.parsing.syntax import FOLDER_PAGES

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
        page, is_folder = _page(name, front_matter)

        def with_ending(found: re.Match[str]) -> str:
            if not found[1] or not page or page.endswith((".html", ".htm")):
                return quote(page)
            return quote(page) + ("/" if is_folder else found[1])

        filled = _PAGE_AND_ENDING.sub(with_ending, template)
        self._template = filled.replace("{path}", quote(name))

    def to(self, anchor: str) -> str:
        template = self._template if anchor else self._template.replace("#{anchor}", "")
        return template.replace("{anchor}", quote(anchor))


def _page(name: str, front_matter: dict[str, Any]) -> tuple[str, bool]:
    """Also says whether it is a folder's own page, which no site serves as FOLDER.html."""
    folder, stem = posixpath.split(posixpath.splitext(name)[0])
    is_folder = stem.lower() in FOLDER_PAGES
    page = folder if is_folder else posixpath.join(folder, stem)
    for field in ("permalink", "url", "slug"):
        value = front_matter.get(field)
        # A colon marks another site's address, or one of Jekyll's patterns.
        if type(value) in (str, int) and value != "" and ":" not in str(value):
            parent = posixpath.dirname(page) if field == "slug" else ""
            given = posixpath.join("/", parent, unquote(str(value)))
            return posixpath.normpath(given).strip("/"), given.endswith("/")
    return page, is_folder
