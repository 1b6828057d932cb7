"""beam-markdown verify."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import msgspec
from msgspec.structs import replace

from beam_markdown.cli.followup import destination_of
from beam_markdown.cli.opening import opened_output
from beam_markdown.cli.target_report import describe_failures, describe_spared
from beam_markdown.cli.terminal import counted, print_json, print_message, print_result
from beam_markdown.delivery.destination import Destination
from beam_markdown.delivery.fingerprints import ColumnDigests
from beam_markdown.delivery.local import compare, deliver
from beam_markdown.delivery.verdicts import decode_orders, shrink_refusal
from beam_markdown.errors import RunError
from beam_markdown.indexing.shrinkage import check_share
from beam_markdown.output import publish
from beam_markdown.output.cursors import Cursor, read_cursors
from beam_markdown.output.verify import verify_output
from beam_markdown.stores.location import locate
from beam_markdown.targets.address import DEFAULT_INDEX, Address

_KINDS = ("missing", "stale", "differing", "taken")


def main(arguments: Namespace) -> int:
    check_share(arguments.max_shrink)
    tell = print_message if arguments.json else print_result
    location = locate(arguments.output, "OUTPUT").with_options(vars(arguments))
    with opened_output(arguments) as (output, commit):
        problems = list(verify_output(output, commit))
        if problems and arguments.repair:
            publish.complete(output, commit)
            publish.restore_sections(output, commit)
            found, problems = problems, list(verify_output(output, commit))
            for problem in found:
                if problem not in problems:
                    tell(f"mended: {problem}")
        for problem in problems:
            tell(f"problem: {problem}")
        if not problems:
            total = counted(commit.summary.documents.total, "document")
            tell(f"OUTPUT is sound at run {commit.run}: {total}.")
        elif not arguments.repair:
            print_message(
                "--repair restores sections/ from the state, and finishes an interrupted run."
            )
        result: dict[str, Any] = {"run": commit.run, "problems": problems}
        cursors = read_cursors(output).values()
    is_true = True
    if arguments.target and not arguments.target_index:
        arguments.target_index = _only_index(arguments.target, cursors)
    if destination := destination_of(arguments, location):
        is_true, result["target"] = _verify_target(replace(destination, is_repair=True), arguments)
    if arguments.json:
        print_json(result)
    return int(bool(problems) or not is_true)


def _only_index(url: str, cursors: Iterable[Cursor]) -> str | None:
    """The index's name may be left out if runs have written to only one at that URL."""
    with closing(Address(url).connect()) as target:
        suffix = target.name.removeprefix(DEFAULT_INDEX)
    names = (cursor.target for cursor in cursors)
    known = [name.removesuffix(suffix) for name in names if name.endswith(suffix)]
    return known[0] if len(known) == 1 else None


def _verify_target(destination: Destination, arguments: Namespace) -> tuple[bool, dict[str, Any]]:
    tell = print_message if arguments.json else print_result
    delivery, orders, tally = compare(destination)
    if tally.problem:
        raise RunError(f"cannot use {delivery.name}: {tally.problem}")
    paths = _by_path(orders.values())
    for path, kinds in paths.items():
        tell(f"{path}: " + ", ".join(f"{len(keys):,} {kind}" for kind, keys in kinds.items()))
    counts = {kind: tally[kind] for kind in _KINDS}
    wrong = "".join(f", {count:,} {kind}" for kind, count in counts.items() if count)
    tell(f"{delivery.name}: {tally['matching']:,} matching{wrong}.")
    describe_spared(tally.spared, tally.examples)
    if unchecked := ColumnDigests(delivery).unchecked:
        print_message(
            f"note: not checked, as the index does not return them: {', '.join(unchecked)}"
        )
    result = {"matching": tally["matching"], **counts, "paths": paths, "spared": tally.spared}
    # Where even our own documents name no file, those that name none may well be stale.
    is_certain = not tally["unattributed"] or "path" in delivery.mark.roles
    if not paths or not arguments.repair:
        return not paths and is_certain, result
    if refusal := shrink_refusal(tally, delivery):
        raise RunError(refusal)
    report = deliver(destination)
    describe_failures(report)
    tell(f"Repaired: {report.written + report.merged:,} written, {report.deleted:,} deleted.")
    result["repair"] = msgspec.to_builtins(report)
    return report.is_complete and is_certain, result


def _by_path(packed: Iterable[bytes]) -> dict[str, dict[str, list[str]]]:
    paths: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for orders in map(decode_orders, packed):
        for verdict in (*orders.writes, *orders.deletes, *orders.removals):
            if verdict.kind in _KINDS:
                paths[verdict.path][verdict.kind].append(verdict.key)
    return dict(sorted(paths.items()))
