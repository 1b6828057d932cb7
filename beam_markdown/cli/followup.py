"""What follows a run's commit: embedding, and the delivery to a search index."""

from argparse import Namespace
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from beam_markdown.cli.setting_flags import settings_options
from beam_markdown.cli.target_report import describe_target
from beam_markdown.cli.terminal import counted, print_message, print_result
from beam_markdown.delivery.destination import VECTOR_FIELD, Destination
from beam_markdown.delivery.local import deliver
from beam_markdown.delivery.report import TargetReport
from beam_markdown.embedding.models import Model, load_model
from beam_markdown.embedding.report import EmbeddingReport, Estimate
from beam_markdown.errors import SettingsError
from beam_markdown.mapping.definitions import load_definition
from beam_markdown.stores.location import Location
from beam_markdown.targets.address import DEFAULT_INDEX, Address
from beam_markdown.targets.target import Vector


class FollowupReport(Struct):
    target: TargetReport | None = None
    embedding: EmbeddingReport | None = None
    would_embed: Estimate | None = None

    @classmethod
    def of_target(cls, report: TargetReport) -> "FollowupReport":
        return cls(replace(report, embedding=None), report.embedding)

    @property
    def is_complete(self) -> bool:
        return all(report.is_complete for report in (self.target, self.embedding) if report)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` adds to the summary."""
        parts = {name: part for name, part in msgspec.to_builtins(self).items() if part}
        parts.get("target", {}).pop("embedding", None)
        return parts

    def describe(self, quiet: bool) -> None:
        if self.would_embed and not quiet:
            print_result(f"  embedding: {self.would_embed}")
        if embedding := self.embedding:
            if not quiet:
                texts = counted(embedding.embedded, "text")
                print_result(f"  embedding: {texts} embedded, {embedding.reused:,} reused")
            for failure in embedding.refused:
                print_message(f"not embedded: {failure}")
            if not embedding.is_complete and not self.target:
                print_message(f"error: {embedding.problem.rstrip('.') or 'texts were refused'}.")
                print_message("The run is committed. The next one embeds what is missing.")
        if self.target:
            describe_target(self.target, quiet)


class Followup:
    """Making one checks the options. `options` are the settings that the run must use."""

    def __init__(self, arguments: Namespace, output: Location) -> None:
        self._arguments, self._output = arguments, output
        self.options = settings_options(arguments)
        self._model = load_model(arguments.embed) if arguments.embed else None
        if self._model:
            self.options |= implied_by(self._model, self.options)
        self._destination = destination_of(arguments, output)
        if self._destination and self._model:
            vector = Vector(VECTOR_FIELD, self._model.dimensions_in(output))
            self._destination = replace(self._destination, model=self._model.name, vector=vector)
        self.has_work = bool(self._destination or self._model)

    def in_pipeline(self, summary: Any) -> Any:
        """Adds the steps after a run's `summary`. Out: one FollowupReport."""
        import apache_beam as beam

        from beam_markdown.transforms.embedding import EmbedSections
        from beam_markdown.transforms.sync import SyncTarget

        given = self._arguments
        if self._model and not self._destination:
            embedded = summary | EmbedSections(self._output, self._model)
            return embedded | "Embedding report" >> beam.Map(partial(FollowupReport, None))
        sync = SyncTarget(
            self._output,
            given.target,
            given.target_index,
            embedder=self._model,
            index=given.index,
            max_shrink=given.max_shrink,
            target_connections=given.target_connections,
        )
        return summary | sync | "Target report" >> beam.Map(FollowupReport.of_target)

    def in_process(self) -> FollowupReport:
        """The same for OUTPUT's latest run, in this process."""
        embed = self._embed if self._model else None
        if self._destination:
            return FollowupReport.of_target(deliver(self._destination, embed))
        return FollowupReport(embedding=embed() if embed else None)

    def _embed(self) -> EmbeddingReport:
        from beam_markdown.embedding.stage import embed_output  # NumPy would slow every run's start

        assert self._model
        return embed_output(self._output, self._model)

    def estimate(self, dry_run_in: Location) -> FollowupReport:
        """What would follow the dry run that was staged in that folder."""
        if not self._model:
            return FollowupReport()
        from beam_markdown.embedding.stage import estimate

        return FollowupReport(would_embed=estimate(self._output, dry_run_in, self._model))


def destination_of(arguments: Namespace, output: Location) -> Destination | None:
    if not arguments.target:
        if arguments.target_index or arguments.target_connections:
            raise SettingsError("--target-index and --target-connections need --target URL.")
        return None
    destination = Destination(
        output,
        Address(arguments.target, arguments.target_index or DEFAULT_INDEX),
        load_definition(arguments.index, "index")[0] if arguments.index else None,
        max_shrink=arguments.max_shrink,
        connections=arguments.target_connections,
    )
    destination.check()
    return destination


def implied_by(model: Model, options: dict[str, Any]) -> dict[str, Any]:
    """A model reads the search text, and no more of it than fits, unless the user sets a cap."""
    if options.get("submode") == "oneToOne" or options.get("parsing_mode") not in (
        None,
        "markdown",
    ):
        raise SettingsError("--embed works on Markdown sections, in the submode oneToMany.")
    cap = {} if options.get("max_chars") else model.implied_settings()
    if options.get("max_tokens"):
        cap.pop("max_chars", None)
    return {"search_text": True} | {name: options.get(name) or cap[name] for name in cap}
