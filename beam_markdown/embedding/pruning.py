"""Drop the vectors that no document uses."""

from collections.abc import Iterator

import numpy as np

from beam_markdown.embedding.catalog import Catalog
from beam_markdown.embedding.packs import PREFIX_BYTES, STATE, Packs, Record, key_prefixes, text_key
from beam_markdown.embedding.plan import PUBLISHED, published_name, published_names
from beam_markdown.embedding.texts import read_groups
from beam_markdown.embedding.vectors import merge_indexes
from beam_markdown.errors import RunError
from beam_markdown.output.folder import Output
from beam_markdown.output.state import Commit
from beam_markdown.stores.store import Folder


def prune_vectors(output: Output, commit: Commit) -> int:
    """Keep each model's vectors for the texts of `commit`, once each. Counts those dropped.

    Vectors are made only after their run's commit. So while `commit` is the latest, no pack that is
    already listed was made for a later run, and as soon as it is not, pruning stops.
    """
    try:
        listed = list(output.store.scan(STATE))
    except FileNotFoundError:
        return 0
    folders = [item.name.removeprefix(STATE) for item in listed if isinstance(item, Folder)]
    if not folders:
        return 0
    try:
        prefixes, current = _in_use(output, commit)
    except RunError:
        if output.latest_run() == commit.run:
            raise
        return 0  # a newer run has swept the files
    dropped = 0
    for folder in folders:
        dropped += _prune_packs(output, commit, Packs(output.store, folder), prefixes)
        stale = [PUBLISHED + folder + name for name in published_names(output, folder) - current]
        if output.latest_run() == commit.run:
            list(output.store.each(output.store.delete, stale))
    return dropped


def _in_use(output: Output, commit: Commit) -> tuple[bytes, set[str]]:
    """The key prefixes of the texts, and the names that their published files may have."""
    prefixes, current = bytearray(), set()
    for part in commit.parts:
        for group in read_groups(output.open_checked, part, commit.layouts[part.layout]):
            prefixes += key_prefixes(text_key(text.text) for text in group.texts())
            current |= {published_name(part, group, is_complete=each) for each in (True, False)}
    return bytes(prefixes), current


def _prune_packs(output: Output, commit: Commit, packs: Packs, used: bytes) -> int:
    catalog = Catalog(packs)
    catalog.refresh()
    stored = np.frombuffer(b"".join(catalog.prefixes.values()), "<u8")
    is_kept = np.zeros(len(stored), bool)
    is_kept[np.unique(stored, return_index=True)[1]] = True
    is_kept &= np.isin(stored, np.frombuffer(used, "<u8"))
    kept_of, start = {}, 0
    for pack, prefixes in catalog.prefixes.items():
        end = start + len(prefixes) // PREFIX_BYTES
        if not is_kept[start:end].all():
            kept_of[pack] = stored[start:end][is_kept[start:end]]
        start = end

    def survivors() -> Iterator[Record]:
        wanted = [pack for pack, kept in kept_of.items() if len(kept)]
        for pack, records in zip(wanted, packs.store.each(packs.read, wanted), strict=True):
            kept = set(kept_of[pack].view(f"V{PREFIX_BYTES}").tolist())
            yield from dict(each for each in records if each[0][:PREFIX_BYTES] in kept).items()

    if not kept_of or output.latest_run() != commit.run:
        return 0
    packs.write_indexed(survivors())
    if output.latest_run() != commit.run:
        return 0
    packs.delete(kept_of)
    merge_indexes(packs, catalog)
    return int(np.count_nonzero(~is_kept))
