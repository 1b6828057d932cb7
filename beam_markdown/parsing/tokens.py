"""Count a text's tokens with a Hugging Face tokenizer."""

import json
import os
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from string import punctuation
from typing import Any

from beam_markdown.errors import SettingsError, needs_extra

_MOST_WORDS = 500_000
_LONGEST_WORD = 100
_STEPS = ("normalizer", "pre_tokenizer", "model")
_SPECIAL = re.compile(r"\[[A-Z]+\]")
_MARKS = punctuation.encode()
_NOT_MARKS = bytes(code for code in range(256) if code not in _MARKS + b"\v\f")
_MARKS_TO_SPACES = bytes.maketrans(_MARKS, b" " * len(_MARKS))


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
    definition = json.loads(tokenizer.to_str())
    count = plain_counter(tokenizer)
    added = [token["content"] for token in definition.get("added_tokens") or ()]
    kinds = [(definition.get(step) or {}).get("type") for step in _STEPS]
    is_bert = kinds == ["BertNormalizer", "BertPreTokenizer", "WordPiece"]
    # Only the usual special tokens, such as [SEP], are known to leave their neighbours alone.
    return WordCounts(count) if is_bert and all(map(_SPECIAL.fullmatch, added)) else count


def plain_counter(tokenizer: Any) -> Callable[[str], int]:
    if hasattr(tokenizer, "compile"):  # tokenizers 1.x; sentence-transformers still needs 0.x
        tokenizer.truncation = tokenizer.padding = None
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_truncation()
        tokenizer.no_padding()
    return lambda text: len(tokenizer.encode(text))


class WordCounts(dict[bytes, int]):
    """Counts for BERT's family, where no token spans a space and each punctuation mark is one.

    Each distinct word is tokenized once. Adding up their counts is exact, and far quicker.
    """

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self._around = count("")

    def __missing__(self, word: bytes) -> int:
        count = self._count(word.decode()) - self._around
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = count
        return count

    def __call__(self, text: str) -> int:
        data = text.encode()
        marks = data.translate(None, _NOT_MARKS)
        # `split` takes these two control characters for spaces, and the tokenizer does not.
        if b"\v" in marks or b"\f" in marks or (b"[]" in marks and _SPECIAL.search(text)):
            return self._count(text)
        words = data.translate(_MARKS_TO_SPACES).split()
        return sum(map(self.__getitem__, words), self._around + len(marks))


class SpanCounts:
    """The tokens of any span of one text, from running totals, so that little is counted twice.

    `count` must add up over spaces and line ends, and give 0 for "".
    """

    def __init__(self, text: str, count: Callable[[str], int]) -> None:
        self._text = text
        self._count = count
        self._offsets, self._totals = [0], [0]

    def of(self, start: int, end: int) -> int:
        text = self._text
        whole = max(text.rfind(" ", start, end), text.rfind("\n", start, end)) + 1
        if not whole or (start and text[start - 1] not in " \n"):
            return self._count(text[start:end])
        rest = self._count(text[whole:end]) if whole < end else 0
        before = self._before(start)
        return self._before(whole) - before + rest

    def _before(self, offset: int) -> int:
        offsets, totals = self._offsets, self._totals
        at = bisect_right(offsets, offset)
        known = offsets[at - 1]
        if known == offset:
            return totals[at - 1]
        if at < len(offsets) and offsets[at] - offset < offset - known:
            total = totals[at] - self._count(self._text[offset : offsets[at]])
        else:
            total = totals[at - 1] + self._count(self._text[known:offset])
        offsets.insert(at, offset)
        totals.insert(at, total)
        return total
