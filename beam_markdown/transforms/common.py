"""What the transforms share."""

from collections.abc import Mapping
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from beam_markdown.documents.options import load_settings
from beam_markdown.documents.settings import Settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import SettingsError
from beam_markdown.mapping.conversion import json_text
from beam_markdown.mapping.fields import Schema
from beam_markdown.stores.location import Location
from beam_markdown.transforms.keywords import Wording, check_keywords

NAMESPACE = "beam_markdown"
_LINEAGE_SYSTEMS = {"gs": "gcs", "s3": "s3", "azfs": "abs"}


def count(name: str, amount: int = 1) -> None:
    Metrics.counter(NAMESPACE, name).inc(amount)


def refuse_dask(runner: str) -> None:
    if "dask" in runner.lower():
        raise SettingsError("the Dask runner silently drops outputs. Choose another runner.")


def check_runner(pipeline: beam.Pipeline) -> None:
    refuse_dask(type(pipeline.runner).__name__)


def checked_options(
    owner: str, options: Mapping[str, Any], accepted: type
) -> tuple[Settings, Schema]:
    """The settings that a transform's keywords give, and the schema of their documents."""
    check_keywords(owner, options, accepted)
    with Wording():
        settings = load_settings(**options)
        return settings, Splitter(settings).schema


def refuse_input(begin: Any, owner: str, advice: str = "") -> None:
    """For transforms that start a pipeline, and so would ignore a PCollection."""
    if isinstance(begin, beam.PCollection):
        raise SettingsError(
            f"{owner} takes no input, and would ignore this one. Apply it to the pipeline.{advice}"
        )


def require_input(elements: Any, owner: str, wanted: str) -> None:
    if not isinstance(elements, beam.PCollection):
        raise SettingsError(f"{owner} takes a PCollection of {wanted}.")
    check_runner(elements.pipeline)


def start_signal(after: Any, owner: str) -> Any:
    """For transforms that read OUTPUT, and use their input only to know when to start."""
    check_runner(after.pipeline)
    if not isinstance(after, beam.PCollection):
        return after | "Start" >> beam.Impulse()

    def refuse_documents(element: Any) -> Any:
        if isinstance(element, Mapping | tuple | beam.Row):
            raise SettingsError(
                f"{owner} reads its documents from OUTPUT, and would ignore these. Apply it to the "
                "summary of IndexMarkdown, or to the pipeline."
            )
        return element

    return after | "Start" >> beam.Map(refuse_documents)


def report_lineage(lineage: Any, url: str) -> None:
    """Names a folder as Beam's own file systems do. Call it on a worker."""
    scheme, is_url, rest = url.rstrip("/").partition("://")
    if is_url and scheme in _LINEAGE_SYSTEMS:
        segments = rest.split("/", 2 if scheme == "azfs" else 1)
        lineage.add(_LINEAGE_SYSTEMS[scheme], *segments, last_segment_sep="/")
    else:
        lineage.add("filesystem", "localhost", url.rstrip("/") or "/", last_segment_sep="/")


def displayed(settings: Settings) -> dict[str, Any]:
    """The settings that are not the defaults, as a transform's display data."""
    defaults = Settings().to_dict()
    return {
        name: value if isinstance(value, str | int) else json_text(value)
        for name, value in settings.to_dict().items()
        if value != defaults[name] and value is not None
    }


def configured(location: Location, pipeline: beam.Pipeline) -> Location:
    """The location with the pipeline's storage options."""
    if location.is_local:
        return location
    return location.with_options(pipeline.options.get_all_options())


def untagged(element: Any) -> Any:
    """Map a tagged output through this before it can become a side input.

    BundleBasedDirectRunner fills such a side input with the elements of another tag.
    """
    return element
