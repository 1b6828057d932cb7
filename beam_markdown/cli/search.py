"""The `search` command."""

import argparse
from collections.abc import Iterator

from beam_markdown.cli.terminal import print_json, print_message, print_result
from beam_markdown.errors import SettingsError
from beam_markdown.mapping.fields import Document
from beam_markdown.parsing.section import header_path
from beam_markdown.search.hybrid import search
from beam_markdown.targets.address import DEFAULT_INDEX, Address

_EXCERPT = 200


def main(arguments: argparse.Namespace) -> int:
    if not arguments.target:
        raise SettingsError("search needs --target, as in --target sqlite:///docs.db")
    address = Address(arguments.target, arguments.target_index or DEFAULT_INDEX)
    answer = search(address, arguments.question, arguments.limit, arguments.embed)
    if answer.warning:
        print_message(f"warning: {answer.warning}")
    if arguments.json:
        print_json(answer.documents)
        return 0
    for number, document in enumerate(answer.documents, 1):
        title, *details = _describe(document, answer.roles)
        if number > 1:
            print_result("")
        print_result(f"{number}. {title}")
        for line in details:
            print_result(f"   {line}")
    if not answer.documents:
        print_message("No section matches.")
    return 0


def _describe(document: Document, roles: dict[str, str]) -> Iterator[str]:
    """Its headers, its file and lines, its link, and the start of its text."""
    path = str(document.get(roles.get("path", ""), document[roles["key"]]))
    levels = document.get("sections")
    headers = (
        [str(levels[n]) for n in sorted(levels) if levels[n]] if isinstance(levels, dict) else []
    )
    yield header_path(tuple(headers)) or path.rpartition("/")[2]
    if "start_line" in document:
        first = document["start_line"]
        last = document.get("end_line", first)
        yield f"{path}, line {first}" if first == last else f"{path}, lines {first}-{last}"
    else:
        yield path
    if "url" in document:
        yield str(document["url"])
    elif document.get("anchor"):
        yield f"{path}#{document['anchor']}"
    text = " ".join(
        str(document.get(roles.get("content") or roles.get("search_text", ""), "")).split()
    )
    if text:
        yield text[:_EXCERPT] + "..." * (len(text) > _EXCERPT)
