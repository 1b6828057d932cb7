"""beam-markdown verify."""

from argparse import Namespace
from contextlib import closing
from typing import Any

import msgspec

from beam_markdown.cli.opening import opened_output
from beam_markdown.cli.terminal import counted, print_json, print_message, print_result
from beam_markdown.delivery.audit import Audit
from beam_markdown.errors import RunError, SettingsError
from beam_markdown.indexing.shrinkage import check_share
from beam_markdown.mapping.definitions import load_definition
from beam_markdown.output import publish
from beam_markdown.output.cursors import read_cursors
from beam_markdown.output.folder import Output
from beam_markdown.output.state import Commit
from beam_markdown.output.verify import verify_output
from beam_markdown.targets.address import Address
from beam_markdown.targets.target import TargetError

_KINDS = ("missing", "stale", "differing", "taken")


def main(arguments: Namespace) -> int:
    check_share(arguments.max_shrink)
    tell = print_message if arguments.json else print_result
    with opened_output(arguments) as (output, commit):
        address = _address(arguments, output)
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
        is_true = True
        if address:
            try:
                is_true, result["target"] = _audit(output, commit, address, arguments)
            except TargetError as error:
                raise RunError(f"cannot use {address!r}: {address.scrub(error)}") from None
    if arguments.json:
        print_json(result)
    return int(bool(problems) or not is_true)


def _address(arguments: Namespace, output: Output) -> Address | None:
    """The index's name may be left out if runs have written to only one at that URL."""
    if not arguments.target:
        if arguments.target_index:
            raise SettingsError("--target-index needs --target.")
        return None
    if arguments.target_index:
        return Address(arguments.target, arguments.target_index)
    suffix = repr(Address(arguments.target, ""))
    known = [c.target for c in read_cursors(output).values() if c.target.endswith(suffix)]
    if len(known) != 1:
        raise SettingsError("name the index with --target-index.")
    return Address(arguments.target, known[0].removesuffix(suffix))


def _audit(
    output: Output, commit: Commit, address: Address, arguments: Namespace
) -> tuple[bool, dict[str, Any]]:
    tell = print_message if arguments.json else print_result
    with closing(Audit(output, commit, address)) as audit:
        findings = audit.compare()
        paths = findings.by_path()
        for path, kinds in paths.items():
            tell(f"{path}: " + ", ".join(f"{len(keys):,} {kind}" for kind, keys in kinds.items()))
        counts = {kind: len(getattr(findings, kind)) for kind in _KINDS}
        wrong = "".join(f", {count:,} {kind}" for kind, count in counts.items() if count)
        tell(f"{address!r}: {findings.matching:,} matching{wrong}.")
        result = {"matching": findings.matching, **counts, "paths": paths}
        if not paths or not arguments.repair:
            return not paths, result
        definition = load_definition(arguments.index, "index")[0] if arguments.index else None
        outcome, deferred = audit.repair(findings, arguments.max_shrink, definition)
    for item in outcome.refused:
        print_message(f"refused: {item}")
    if outcome.outage:
        print_message(f"error: the repair stopped: {outcome.outage}")
    if deferred:
        print_message(f"Left {counted(deferred, 'document')} to the next run that embeds.")
    tell(f"Repaired: {outcome.replace:,} written, {outcome.delete:,} deleted.")
    result["repair"] = msgspec.to_builtins(outcome)
    return not (outcome.refused or outcome.outage or deferred or findings.taken), result
