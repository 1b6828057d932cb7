"""What follows a run's commit: embedding, and the delivery to a search index."""

from argparse import Namespace
from typing import Any

import msgspec
from msgspec import Struct

from beam_markdown.cli.setting_flags import settings_options
from beam_markdown.cli.terminal import counted, print_message, print_result
from beam_markdown.delivery.delivery import TargetReport
from beam_markdown.errors import SettingsError
from beam_markdown.stores.location import Location
from beam_markdown.targets.address import Address


class FollowupReport(Struct):
    target: TargetReport | None = None

    @property
    def is_complete(self) -> bool:
        return not self.target or self.target.is_complete

    def to_dict(self) -> dict[str, Any]:
        """What `--json` adds to the summary."""
        return {"target": msgspec.to_builtins(self.target)} if self.target else {}

    def describe(self, quiet: bool) -> None:
        if self.target:
            describe_target(self.target, quiet)


class Followup:
    """Making one checks the options. `options` are the settings that the run must use."""

    def __init__(self, arguments: Namespace, output: Location) -> None:
        if bool(arguments.target) != bool(arguments.target_index):
            raise SettingsError(
                "give both --target URL and --target-index NAME, the table or index there."
            )
        if arguments.target:
            Address(arguments.target, arguments.target_index).connect().close()
        self._arguments, self._output = arguments, output
        self.options = settings_options(arguments)
        self.has_work = bool(arguments.target)

    def in_pipeline(self, summary: Any) -> Any:
        """Adds the steps after a run's `summary`. Out: one FollowupReport."""
        import apache_beam as beam

        from beam_markdown.transforms.sync import SyncTarget

        given = self._arguments
        sync = SyncTarget(self._output, given.target, given.target_index, index=given.index)
        return summary | sync | beam.Map(FollowupReport)

    def in_process(self) -> FollowupReport:
        """The same for OUTPUT's latest run, in this process."""
        raise NotImplementedError

    def estimate(self, dry_run_in: Location) -> FollowupReport:
        """What would follow the dry run that was staged in that folder."""
        return FollowupReport()


def describe_target(report: TargetReport, quiet: bool) -> None:
    if not quiet:
        has_begun = report.written or report.merged or report.deleted or report.failed
        print_result(f"  target:    {report if has_begun or not report.problem else 'not updated'}")
    if report.unsent_fields and report.written:
        print_message(f"warning: the target has no field for {', '.join(report.unsent_fields)}")
    for item in report.refused:
        print_message(f"refused: {item}")
    if report.problem:
        print_message(f"error: cannot update {report.target}: {report.problem.rstrip('.')}.")
    if not report.is_complete:
        owed = "what is missing" if report.problem else counted(report.failed, "item")
        print_message(f"The run is committed. The next run with this target sends {owed} again.")
