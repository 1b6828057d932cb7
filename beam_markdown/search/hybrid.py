"""Rank a table's documents by keyword and by meaning, and fuse the two rankings."""

from collections import defaultdict
from contextlib import closing
from typing import NamedTuple

from beam_markdown.delivery.marks import Mark, index_marks
from beam_markdown.embedding.model import embedder_field
from beam_markdown.embedding.models import load_model
from beam_markdown.errors import BeamMarkdownError, RunError, SettingsError
from beam_markdown.mapping.fields import PATH, Document, Field
from beam_markdown.search.sqlite import SqliteTable
from beam_markdown.search.table import Table
from beam_markdown.search.terms import plain, terms
from beam_markdown.targets.address import Address
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.sqlite import SqliteTarget
from beam_markdown.targets.target import Target, TargetError

_CANDIDATES = 50  # at least so many of each ranking are fused
_RANK_OFFSET = 10  # at the usual 60, two middling ranks would outweigh either ranking's first
_DEFAULT_ROLES = {"key": "id", "path": PATH, "content": "content", "search_text": "search_text"}


class Answer(NamedTuple):
    """`roles` names the documents' fields, and `warning` says why meaning was left out."""

    documents: list[Document]
    roles: dict[str, str]
    warning: str


def search(address: Address, question: str, limit: int, model: str | None = None) -> Answer:
    """`model` is needed only where the index does not name one that can be loaded."""
    if not plain(question):
        raise SettingsError("the question is empty.")
    if limit < 1:
        raise SettingsError("--limit must be at least 1.")
    if not address.url.startswith(("sqlite:", "postgres")):
        raise SettingsError(
            "search works on sqlite:///FILE and postgresql://HOST/DATABASE. Query any other target "
            "with its own client."
        )
    with closing(address.connect()) as target:
        try:
            return _search(target, address.index, plain(question), min(limit, 10**6), model)
        except TargetError as error:
            raise RunError(f"cannot search {target.name}: {address.scrub(error)}.") from None


def _search(target: Target, name: str, question: str, limit: int, model: str | None) -> Answer:
    marks = list(index_marks(target).values())
    mark = next((each for each in reversed(marks) if each.model), marks[-1] if marks else None)
    roles = mark.roles if mark and mark.roles else _DEFAULT_ROLES
    columns = with_retries(target.columns, roles["key"])
    if columns is None:
        raise TargetError("there is no such table. Check the URL, or load it with `run --target`")
    names = [column.name for column in columns]
    roles = {role: column for role, column in roles.items() if column in names}
    field = (mark and mark.vector_field) or "embedding"
    table, depth = _table(target, name, roles, columns), max(limit, _CANDIDATES)

    words, warning = terms(question), ""
    rankings = [with_retries(table.by_keyword, words, depth)] if words else []
    if model and field not in names:
        raise SettingsError(f"{target.name} has no vectors. Leave out --embed.")
    if model or (mark and mark.model and field in names):
        try:
            vector = _embed(question, mark, model, target.dimensions(field))
            rankings.append(with_retries(table.by_meaning, field, vector, depth))
        except BeamMarkdownError as error:
            if model:
                raise
            warning = f"searched by keyword only, because {error}"

    best = fuse(rankings)[:limit]
    found = with_retries(table.documents, best, [each for each in names if each != field])
    documents = [found[key] for key in best if key in found]
    return Answer(
        [{k: v for k, v in d.items() if v is not None} for d in documents], roles, warning
    )


def _table(target: Target, name: str, roles: dict[str, str], columns: list[Field]) -> Table:
    if isinstance(target, SqliteTarget):
        return SqliteTable(target, roles["key"])
    from beam_markdown.search.postgres import PostgresTable
    from beam_markdown.targets.postgres import PostgresTarget

    assert isinstance(target, PostgresTarget)
    return PostgresTable(target, name, roles, columns)


def _embed(question: str, mark: Mark | None, chosen: str | None, dimensions: int | None) -> bytes:
    recorded = mark.model if mark else None
    if recorded and embedder_field(recorded):
        if not chosen:
            raise SettingsError(f"an Embedder made its vectors, {recorded}. Give --embed MODEL.")
        recorded = None
    if mark and mark.has_other_vectors and not chosen:
        raise RunError("some of its vectors may be another model's. Finish the run that loads it.")
    model = load_model(chosen or recorded or "")
    if recorded and model.name != recorded:
        raise SettingsError(f"its vectors are of {recorded}, not {model.name}. Leave out --embed.")
    vector = model.embed_question(question)
    if dimensions and len(vector) != 4 * dimensions:
        raise SettingsError(
            f"{model.name} gives {len(vector) // 4} dimensions, but the index has {dimensions}."
        )
    return vector


def fuse(rankings: list[list[str]]) -> list[str]:
    """Ranks can be added up, whereas the scores of BM25 and of cosine share no scale."""
    scores: dict[str, float] = defaultdict(float)
    for ranking in rankings:
        for rank, key in enumerate(ranking, 1):
            scores[key] += 1 / (_RANK_OFFSET + rank)
    return sorted(scores, key=scores.__getitem__, reverse=True)
