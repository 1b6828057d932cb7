"""Count a text's tokens with a Hugging Face tokenizer."""

import json
import os
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from typing import Any

from beam_markdown.errors import SettingsError, needs_extra

_MOST_WORDS = 500_000
_LONGEST_WORD = 100


def _load_tokenizer(name: str) -> Any:
    """A Hugging Face tokenizer, by name or from a file."""
    with needs_extra("tokens", "--max-tokens"):
        from tokenizers import Tokenizer
    path = os.path.join(name, "tokenizer.json") if os.path.isdir(name) else name
    is_local = os.path.exists(name) or name.endswith(".json")
    try:
        return Tokenizer.from_file(path) if is_local else Tokenizer.from_pretrained(name)
    except Exception as error:  # the library raises plain Exception
        raise SettingsError(
            f"cannot load the tokenizer {name!r}: {str(error).strip()}. "
            "Give a Hugging Face model name or the path of a tokenizer.json."
        ) from None


def tokenizer_digest(name: str) -> str:
    """Changes when the file or the published model does, though the name stays."""
    definition = json.loads(_load_tokenizer(name).to_str())
    return sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()


def token_counter(name: str) -> Callable[[str], int]:
    """Counts what the model is given, its special tokens included."""
    return _token_counter(name, os.stat(name).st_mtime_ns if os.path.exists(name) else 0)


@lru_cache(maxsize=4)
def _token_counter(name: str, _version: int) -> Callable[[str], int]:
    tokenizer = _load_tokenizer(name)
    reads_words_alone = _reads_words_alone(json.loads(tokenizer.to_str()))
    count = plain_counter(tokenizer)
    return WordCounts(count).total if reads_words_alone else count


def plain_counter(tokenizer: Any) -> Callable[[str], int]:
    if hasattr(tokenizer, "compile"):  # tokenizers 1.x; sentence-transformers still needs 0.x
        tokenizer.truncation = tokenizer.padding = None
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_truncation()
        tokenizer.no_padding()
    return lambda text: len(tokenizer.encode(text))


def _reads_words_alone(definition: dict[str, Any]) -> bool:
    """Whether no token depends on anything beyond a space or a line end, as in BERT's family."""
    steps = [(definition.get(step) or {}).get("type") for step in ("normalizer", "pre_tokenizer")]
    added = "".join(token["content"] for token in definition.get("added_tokens") or ())
    return steps == ["BertNormalizer", "BertPreTokenizer"] and not any(map(str.isspace, added))


class WordCounts(dict[str, int]):
    """Tokenizes each distinct word once. Adding up their counts is exact, and far quicker."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self._special = count("")

    def __missing__(self, word: str) -> int:
        count = self._count(word) - self._special
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = count
        return count

    def total(self, text: str) -> int:
        return sum(map(self.__getitem__, text.replace("\n", " ").split(" ")), self._special)
