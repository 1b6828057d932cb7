"""How a delivery's report reads."""

from beam_markdown.cli.terminal import counted, print_message, print_result
from beam_markdown.delivery.report import TargetReport

_REASONS = {
    "foreign": "of other writers",
    "unread": "of files that these settings do not read",
    "failed": "of files that failed",
    "unattributed": "of no known file, which may be stale",
}


def describe_target(report: TargetReport, quiet: bool) -> None:
    if not quiet:
        has_begun = report.written or report.merged or report.deleted or report.failed
        print_result(f"  target:    {report if has_begun or not report.problem else 'not updated'}")
    if report.unsent_fields and report.written:
        print_message(f"warning: the target has no field for {', '.join(report.unsent_fields)}")
    describe_spared(report.spared, report.spared_examples)
    if not report.keeps_marks:
        print_message(
            "warning: no mark could be kept with the index, so other writers cannot tell which "
            "documents are ours. docs/targets.md lists the permissions that it takes."
        )
    describe_failures(report)
    if not report.is_complete:
        owed = "what is missing" if report.problem else counted(report.failed, "item")
        print_message(f"The run is committed. The next run with this target sends {owed}.")


def describe_failures(report: TargetReport) -> None:
    for item in report.refused:
        print_message(f"refused: {item}")
    if report.problem:
        print_message(f"error: cannot update {report.target}: {report.problem.rstrip('.')}.")


def describe_spared(counts: dict[str, int], examples: dict[str, list[str]]) -> None:
    for reason, count in counts.items():
        print_message(
            f"note: left alone, as not ours: {counted(count, 'document')} {_REASONS[reason]}, "
            f"such as {', '.join(examples[reason])}"
        )
