"""Give every document of OUTPUT a vector, embedding each distinct text once."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import AsIter, AsSingleton
from apache_beam.transforms.window import GlobalWindows

from beam_markdown.embedding.missing import find_needs, first_places, read_windows, slices
from beam_markdown.embedding.model import embedder_name
from beam_markdown.embedding.models import Model, load_model
from beam_markdown.embedding.plan import Plan, Work, plan_embedding
from beam_markdown.embedding.publishing import close_stage, publish_part, settle
from beam_markdown.embedding.running import Outcome, Progress, embed_texts
from beam_markdown.embedding.saving import Saver, is_finite, texts_at_risk
from beam_markdown.errors import RunError, SettingsError
from beam_markdown.stores.location import Path, locate
from beam_markdown.transforms.common import configured, count, start_signal

_TEXT = "beam_markdown_text"
_BUCKETS = 64


class Embedder:
    """Any Beam embedding transform, and where its vectors go.

    `transform` is one of Beam's embedding configurations (from `ml.transforms.embeddings` with one
    column, or from `ml.rag.embeddings`), or a PTransform that sets the `embedding` of `Chunk`s.
    When `model` changes, every document is embedded again; it defaults to the transform's own name
    for its model.
    """

    def __init__(
        self, transform: Any, dimensions: int, *, model: str | None = None, field: str = "embedding"
    ) -> None:
        name = model or getattr(transform, "model_name", None)
        if not name:
            raise SettingsError("this embedder does not name its model. Give it model=...")
        columns = getattr(transform, "columns", None) or [None]
        if len(columns) != 1:
            raise SettingsError("the embedder must have exactly one column.")
        self.transform = transform
        self.column: str | None = columns[0]
        self.model = embedder_name(name, field, dimensions)
        self.dimensions, self.field = dimensions, field


def model_name(embedder: Embedder | Model) -> str:
    return embedder.model if isinstance(embedder, Embedder) else embedder.name


class EmbedSections(beam.PTransform):
    """Make `output` hold a vector for each document of its latest run, and publish them.

    `embedder` is an `Embedder`, or what `--embed` takes. In: the pipeline itself, or one element to
    wait for, such as the summary of `IndexMarkdown`; with no element it does nothing. Out: one
    `EmbeddingReport`. Vectors are saved as they are made, so a retried bundle embeds only the rest.
    """

    def __init__(self, output: Path, embedder: Embedder | str | Model) -> None:
        super().__init__()
        self._output = locate(output, "OUTPUT")
        if isinstance(embedder, str):
            embedder = load_model(embedder)
        self._embedder = embedder
        self._name = model_name(embedder)

    def display_data(self) -> dict[str, str]:
        return {"output": self._output.url, "model": self._name}

    def expand(self, after: Any) -> Any:
        output, name = configured(self._output, after.pipeline), self._name
        trigger = start_signal(after, "EmbedSections")
        work = trigger | "Plan" >> beam.Map(lambda _: plan_embedding(output, name))
        plan = AsSingleton(work | "Share" >> beam.Map(lambda work: work.plan), None)
        missing = work | "Find missing" >> _FindMissing(plan)
        outcomes = missing | "Embed" >> _Embed(self._embedder, plan)
        return (work, outcomes) | "Publish" >> _Publish(plan)


class _Rebalance(beam.PTransform):
    """Group pairs by their number, which also spreads them over workers."""

    def expand(self, pairs: Any) -> Any:
        return (
            pairs
            | beam.Map(lambda pair: pair).with_output_types(tuple[int, Any])
            | beam.GroupByKey()
        )


class _FindMissing(beam.PTransform):
    """In: the work. Out: a part and some positions in it, whose texts stand nowhere else."""

    def __init__(self, plan: Any) -> None:
        super().__init__()
        self._plan = plan

    def expand(self, work: Any) -> Any:
        tasks = work | "Tasks" >> beam.FlatMap(lambda work: enumerate(work.tasks))
        places = (
            tasks
            | "By task" >> _Rebalance()
            | "Look up" >> beam.FlatMap(_look_up, self._plan)
            | "By text" >> _Rebalance()
            | "Distinct" >> beam.FlatMapTuple(lambda _, needs: first_places(needs))
        )
        parts = tasks | "Parts" >> beam.MapTuple(lambda number, task: (number, task.part))
        return (
            (places, parts)
            | "Join" >> beam.Flatten()
            | "By part" >> _Rebalance()
            | "Slice" >> beam.FlatMapTuple(_slice)
        )


def _look_up(group: Any, plan: Plan) -> Iterator[tuple[int, bytes]]:
    number, tasks = group
    for task in tasks:
        yield from find_needs(plan, number, task, _BUCKETS)


def _slice(number: int, joined: Any) -> Iterator[tuple[int, Any]]:
    values = list(joined)
    part = next(value for value in values if not isinstance(value, list))
    positions = [at for value in values if isinstance(value, list) for at in value]
    for piece in slices(positions):
        yield number << 32 | piece[0], (part, piece)


class _Embed(beam.PTransform):
    """In: the slices of `_FindMissing`. Out: outcomes, once their vectors are stored."""

    def __init__(self, embedder: Embedder | Model, plan: Any) -> None:
        super().__init__()
        self._embedder, self._plan = embedder, plan

    def expand(self, missing: Any) -> Any:
        embedder, plan = self._embedder, self._plan
        sizes = AsIter(missing | "Count" >> beam.MapTuple(lambda _, piece: len(piece[1])))
        spread = missing | "Spread" >> _Rebalance() | "Unpack" >> beam.FlatMapTuple(lambda _, x: x)
        if isinstance(embedder, Model):
            return spread | "Model" >> beam.ParDo(_RunModel(embedder), plan, sizes)
        transform = embedder.transform
        if not isinstance(transform, beam.PTransform):
            transform = transform.get_ptransform_for_processing()
        return (
            spread
            | "Read" >> beam.FlatMap(_model_inputs, plan, embedder.column)
            | "Model" >> transform
            | "Save" >> beam.ParDo(_Save(embedder.column, embedder.dimensions), plan, sizes)
        )


class _RunModel(beam.DoFn):
    def __init__(self, model: Model) -> None:
        self._model = model

    def start_bundle(self) -> None:
        self._progress: Progress | None = None
        self._is_down = False

    def process(self, piece: Any, plan: Plan, sizes: Any) -> Iterator[Outcome]:
        if self._is_down:
            return
        if not self._progress:
            self._needed = sum(sizes)
            self._progress = Progress(self._needed)
        windows = read_windows(plan, *piece)
        outcome = embed_texts(plan, self._model, windows, self._needed, self._progress)
        self._is_down = bool(outcome.problem)
        count("texts_embedded", outcome.embedded)
        yield outcome


def _model_inputs(piece: Any, plan: Plan, column: str | None) -> Iterator[Any]:
    from apache_beam.ml.rag.types import Chunk, Content

    for window in read_windows(plan, *piece):
        count("texts_embedded", len(window))
        for text in window:
            yield (
                {column: text, _TEXT: text}
                if column
                else Chunk(content=Content(text=text), metadata={_TEXT: text})
            )


class _Save(beam.DoFn):
    """Stores what an `Embedder` gives. A text that it drops is reported when it is published."""

    def __init__(self, column: str | None, dimensions: int) -> None:
        self._column, self._dimensions = column, dimensions

    def start_bundle(self) -> None:
        self._saver: Saver | None = None
        self._embedded = 0

    def process(self, embedded: Any, plan: Plan, sizes: Any) -> None:
        if not self._saver:
            needed = sum(sizes)
            self._saver = Saver(plan, most_unsaved=texts_at_risk(plan, needed) // 8)
            self._progress = Progress(needed)
        if self._column:
            text, values = embedded[_TEXT], embedded[self._column]
        else:
            text = embedded.metadata[_TEXT]
            values = embedded.embedding and embedded.embedding.dense_embedding
        if (found := 0 if values is None else len(values)) != self._dimensions:
            raise RunError(f"the embedder gave {found} dimensions, not {self._dimensions}.")
        if is_finite(vector := np.asarray(values, "<f4").tobytes()):
            self._saver.add([text], [vector])
            self._embedded += 1
        self._progress.advance(1)

    def finish_bundle(self) -> Iterator[Any]:
        if self._saver:
            self._saver.close()
            self._saver = None
            yield GlobalWindows.windowed_value(Outcome(embedded=self._embedded))

    def teardown(self) -> None:
        """When the embedder raises, what it gave before is still worth keeping."""
        if saver := getattr(self, "_saver", None):
            saver.close()


class _Publish(beam.PTransform):
    """In: the work, and the outcomes. Out: the report."""

    def __init__(self, plan: Any) -> None:
        super().__init__()
        self._plan = plan

    def expand(self, inputs: Any) -> Any:
        work, outcomes = inputs
        settled = work | "Settle" >> beam.Map(_settle, AsIter(outcomes))
        outcome = settled | "Outcome" >> beam.MapTuple(lambda _, settled: settled.outcome)
        results = (
            settled
            | "Tasks" >> beam.FlatMapTuple(lambda work, _: enumerate(work.tasks))
            | "Spread" >> _Rebalance()
            | "Write" >> beam.FlatMap(_write, self._plan, AsSingleton(outcome, None))
        )
        return settled | "Close" >> beam.Map(_close, AsIter(results))


def _settle(work: Work, outcomes: Any) -> Any:
    return work, settle(work, outcomes)


def _close(pair: Any, results: Any) -> Any:
    work, settled = pair
    return close_stage(work, settled, results)


def _write(group: Any, plan: Plan, outcome: Outcome) -> Any:
    return [publish_part(plan, task, outcome) for task in group[1]]
