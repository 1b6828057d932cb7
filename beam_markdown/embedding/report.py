"""What the embedding stage did, or would do."""

from msgspec import Struct

from beam_markdown.errors import Failure


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class EmbeddingReport(Struct, kw_only=True, omit_defaults=True):
    """`embedded` counts texts, and `reused` the other documents that have a vector.

    `missing` counts the documents that still lack one. `refused` names the first hundred of them
    whose own text is at fault, and `problem` says why the model could not be used at all.
    """

    embedded: int
    reused: int
    missing: int = 0
    refused: list[Failure] = []
    problem: str = ""

    @property
    def is_complete(self) -> bool:
        return not (self.missing or self.refused or self.problem)

    def __str__(self) -> str:
        lines = [f"Embedded {counted(self.embedded, 'text')}, and reused {self.reused:,}."]
        if self.missing:
            lines.append(f"The next run will try again for {counted(self.missing, 'document')}.")
        if self.problem:
            lines.append(f"Embedding stopped: {self.problem}")
        return "\n".join([*lines, *(f"  {failure}" for failure in self.refused)])


class Estimate(Struct):
    """The distinct texts that have no vector yet, and their tokens."""

    texts: int = 0
    tokens: int = 0

    def __str__(self) -> str:
        return (
            f"Would embed {counted(self.texts, 'text')} of about {counted(self.tokens, 'token')}."
        )
