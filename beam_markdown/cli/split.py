"""beam-markdown split. It imports no Beam."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import IO

from beam_markdown.cli.setting_flags import settings_options
from beam_markdown.cli.terminal import print_message
from beam_markdown.documents.content import Content
from beam_markdown.documents.options import load_settings
from beam_markdown.documents.ownership import Claim, Verdict, decide, find_contests
from beam_markdown.documents.settings import Settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import Failure, FileError, RunError, cause_of
from beam_markdown.formats.jsonl import json_line
from beam_markdown.mapping.fields import Document
from beam_markdown.source.folder import Source, too_large
from beam_markdown.source.reading import make_splitter, read_files, split_file
from beam_markdown.stores.local import LocalStore
from beam_markdown.stores.location import as_folder, locate
from beam_markdown.stores.store import spool

_File = tuple[Splitter, str, Content | FileError]


def main(arguments: Namespace) -> int:
    options = settings_options(arguments)
    if model := getattr(arguments, "embed", None):  # from --config: show what its runs would embed
        from beam_markdown.cli.followup import implied_by
        from beam_markdown.embedding.models import load_model

        options |= implied_by(load_model(model), options)
    settings = load_settings(**options)
    splitter = Splitter(settings)
    key = splitter.schema.key
    for path in arguments.paths:
        if locate(path, "PATH").is_local and not os.path.exists(locate(path, "PATH").url):
            raise RunError(f"{path} does not exist.")
    verdicts = {}
    if splitter.keys_come_from_data and not (
        len(arguments.paths) == 1 and _is_file(arguments.paths[0])
    ):
        claims = _claims(_files(arguments, settings, quiet=True), key)
        verdicts = decide(find_contests(claims), settings.on_duplicate_key == "last")
    status = empty = 0
    no_verdict = Verdict()
    for splitter, path, content in _files(arguments, settings, quiet=False):
        verdict = verdicts.get(path, no_verdict)
        outcome = split_file(
            splitter,
            path,
            FileError(verdict.failure) if verdict.failure else content,
            lambda documents: _print(documents, key, verdict.dropped),  # noqa: B023
            lambda warning: print_message(f"warning: {warning}"),
        )
        if isinstance(outcome, Failure):
            print_message(f"failed: {outcome}")
            status = 1
        elif not outcome:
            empty += 1
    if empty:
        print_message(f"{empty:,} {'file' if empty == 1 else 'files'} gave no documents.")
    return status


def _print(documents: Iterable[Document], key: str, dropped: set[str]) -> int:
    """Returns the number of bytes printed."""
    lines = (json_line(document) for document in documents if document[key] not in dropped)
    if isinstance(documents, list):
        return sum(map(sys.stdout.buffer.write, lines))
    held: IO[bytes]
    with spool() as held:  # a later row may yet fail the file
        for line in lines:
            held.write(line)
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout.buffer)
        return held.tell()


def _claims(files: Iterable[_File], key: str) -> Iterator[Claim]:
    for splitter, path, content in files:
        keys = split_file(
            splitter, path, content, lambda docs: [d[key] for d in docs], lambda _: None
        )
        if not isinstance(keys, Failure):
            yield Claim(path, False, keys)


def _is_file(path: str) -> bool:
    location = locate(path, "PATH")
    return location.is_local and not os.path.isdir(location.url)


def _files(arguments: Namespace, settings: Settings, *, quiet: bool) -> Iterator[_File]:
    for path in arguments.paths:
        if _is_file(path):
            yield _named_file(locate(path, "PATH").url, settings)
            continue
        source = Source(Source.at(path, settings).location.with_options(vars(arguments)), settings)
        splitter = make_splitter(settings, source.base_url)
        entries = []
        for listing in source.walk_all():
            entries += listing.entries
            for skipped in () if quiet else listing.skipped:
                print_message(f"warning: {skipped}")
            for folder, cause in listing.failed_folders:
                yield splitter, folder, FileError(cause)
        if not entries:
            raise RunError(f"{source.nothing_found()} Check --include, --exclude and --hidden.")
        for file in read_files(source, splitter, sorted(entries, key=attrgetter("name"))):
            yield splitter, *file


def _named_file(path: str, settings: Settings) -> _File:
    """A file that the user names is read whatever its name, and may be a link or a pipe."""
    folder, name = os.path.split(path)
    base_url = as_folder(settings.base_url or folder)
    splitter, url = make_splitter(settings, base_url), base_url + name
    try:
        with open(path, "rb") as file:
            data = file.read(settings.max_file_bytes + 1)
        properties = LocalStore(folder).properties(name) if splitter.needs_properties else None
    except OSError as error:
        return splitter, url, FileError(f"cannot be read: {cause_of(error)}")
    if len(data) > settings.max_file_bytes:
        return splitter, url, too_large(settings.max_file_bytes)
    return splitter, url, Content(data, properties)
