"""What a search asks of a database."""

from abc import ABC, abstractmethod

from beam_markdown.mapping.fields import Document


class Table(ABC):
    """The rankings give keys, best first."""

    @abstractmethod
    def by_keyword(self, terms: list[str], limit: int) -> list[str]: ...

    @abstractmethod
    def by_meaning(self, field: str, vector: bytes, limit: int) -> list[str]:
        """By cosine. Documents with no vector are left out."""

    @abstractmethod
    def documents(self, keys: list[str], columns: list[str]) -> dict[str, Document]: ...
