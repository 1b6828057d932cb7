"""Cut a question into the terms that a keyword index is asked for. None of it is syntax."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise

from beam_markdown.targets.keywords import UNSPACED

MOST_TERMS = 64
# Documents seldom hold these, so a keyword index would take them for telling words.
_QUESTION_WORDS = {
    *("how", "what", "which", "who", "why", "i", "me", "my", "we", "our"),
    *("am", "are", "is", "do", "does", "did", "can", "could", "should", "would"),
}

_split_runs = re.compile(f"({UNSPACED}+)").split


def plain(question: str) -> str:
    """Less what no index or model takes: control characters, and bytes that were no text."""
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in question).strip()


def terms(question: str) -> list[str]:
    """Each is a word or a phrase, and a document need match only one."""
    found = list(dict.fromkeys(_terms(plain(question))))
    return ([term for term in found if term.lower() not in _QUESTION_WORDS] or found)[:MOST_TERMS]


def _terms(question: str) -> Iterator[str]:
    for number, run in enumerate(_split_runs(question)):
        if number % 2:
            # Neighbouring characters stand in for the words that these scripts do not mark.
            letters = list(filter(str.isalnum, run))
            yield from [" ".join(pair) for pair in pairwise(letters)] or letters
            continue
        for chunk in run.split():
            words = ["".join(word) for is_word, word in groupby(chunk, _is_in_word) if is_word]
            yield from words
            if len(words) > 1:  # such as a file's name, which counts for more as a whole
                yield chunk[chunk.index(words[0]) : chunk.rindex(words[-1]) + len(words[-1])]


def _is_in_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"
