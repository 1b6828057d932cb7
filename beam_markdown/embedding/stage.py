"""The embedding stage in one process. transforms/embedding.py spreads its steps over workers."""

from itertools import chain
from typing import IO

from beam_markdown.embedding.missing import find_needs, first_places, read_windows, without_vector
from beam_markdown.embedding.model import Model
from beam_markdown.embedding.plan import plan_embedding, require_text
from beam_markdown.embedding.publishing import close_stage, publish_part, settle
from beam_markdown.embedding.report import EmbeddingReport, Estimate
from beam_markdown.embedding.running import Outcome, Progress, embed_texts
from beam_markdown.embedding.texts import read_groups
from beam_markdown.embedding.vectors import VectorStore
from beam_markdown.errors import UnfinishedRunError
from beam_markdown.output import state
from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.state import Commit, StoredFile
from beam_markdown.stores.location import Location


def embed_output(output: Location, model: Model) -> EmbeddingReport:
    """Give each document of the latest run a vector in the store, and publish the vectors.

    A model that is down, and the texts that it refuses, are reported and not raised.
    """
    with storage_faults(output, UnfinishedRunError):
        work = plan_embedding(output, model.name)
        plan, tasks = work.plan, work.tasks
        needs = (found for n, task in enumerate(tasks) for _, found in find_needs(plan, n, task))
        places = list(first_places(needs))
        outcome = Outcome()
        if needed := sum(len(positions) for _, positions in places):
            windows = (read_windows(plan, tasks[n].part, positions) for n, positions in places)
            texts = chain.from_iterable(windows)
            outcome = embed_texts(plan, model, texts, needed, Progress(needed))
        settled = settle(work, [outcome])
        results = [publish_part(plan, task, settled.outcome) for task in tasks]
        return close_stage(work, settled, results)


def estimate(output: Location, dry_run_in: Location, model: Model) -> Estimate:
    """What the run would embed whose dry run staged its files in `dry_run_in`."""
    commit = Output(dry_run_in).read_sealed(state.DRY_RUN_COMMIT, Commit)
    require_text(commit)

    def open_file(file: StoredFile) -> IO[bytes]:
        return Output(dry_run_in if commit.attempt in file.name else output).open_checked(file)

    vectors, tokens = VectorStore(output, model.name), 0
    seen: set[bytes] = set()
    with storage_faults(output):
        vectors.catalog.refresh()
        for part in commit.parts:
            for group in read_groups(open_file, part, commit.layouts[part.layout]):
                lacking = without_vector(vectors, group.texts())
                if new := {key: text.text for key, text in lacking if key not in seen}:
                    seen.update(new)
                    tokens += model.count_tokens(list(new.values()))
    return Estimate(len(seen), tokens)
