"""Choose where to cut one section that is over the cap."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

from beam_markdown.parsing import syntax
from beam_markdown.parsing.blocks import Block, Kind
from beam_markdown.parsing.syntax import LINE_END

Span = tuple[int, int]
Fits = Callable[[int, int], bool]

_UNBROKEN = rf"{syntax.TAG}|`[^`\n]++`|\[[^\[\]\n]*+\]\([^()\n]*+\)"
# The places to cut, best first: where the group `cut` ends.
_BLANK_LINES = re.compile(r"\n(?=[ \t\r]*+\n)(?P<cut>(?:[ \t\r]*+\n)++)").finditer
_SMALLER_BOUNDARIES = [
    re.compile(boundary).finditer
    for boundary in (
        r"(?P<cut>\n(?=[ \t]*+(?:[-*+]|\d{1,9}[.)])[ \t])|</tr>(?:[ \t\r]*+\n)?)",
        r"(?P<cut>\n)",
        rf"(?P<cut>[.!?][\"')\]*_]{{0,4}}+[ \t]++|[。！？]++|</(?:t[dh]|p|li|div)>)|{_UNBROKEN}",
        rf"(?P<cut>[ \t]++|[，、；]|{syntax.TAG})|{_UNBROKEN}",
        rf"(?P<cut>[ \t]++|(?={syntax.TAG}))",
    )
]
_LINES = 2  # the level of line ends, after those of blocks and of list items
_ENDS_IN_A_LEAD_IN = re.compile(r"(?:[:：]\**|\n\*\*[^*\n]++\*\*)\s*+\Z").search
_BLANK = re.compile(r"(?:[ \t\r]*+(?:\n|\Z))*+").match
_SPACE = re.compile(r"[ \t\r\n]*+").match
# Markup that says nothing without the text next to it.
_BARE = re.compile(
    rf"""(?:[\s>|\0]++ | (?:```|~~~|:::|!!!|\?\?\?|===).*+ | \$\$ | [-*_]{{3,}}+{LINE_END}
        | {syntax.TAG} | {syntax.HTML_COMMENT} | {syntax.MDX_COMMENT} | {syntax.LINK_DEFINITION}
        | \{{%[^{{}}]*+\}} | \{{\{{[<%][^{{}}]*+\}}\}} | {syntax.ATTRIBUTE_LIST} | &nbsp;
        | [\])}};,]++ | [-*+][ \t]
    )*+""",
    re.VERBOSE,
).match


class TooSmall(Exception):  # noqa: N818
    """Not even the character at this offset fits."""


class Cutter:
    """Takes the largest boundary that fits, again and again.

    `seen` is `text`, or its mask. `fits` tells whether a span is within the cap, and `shares`
    whether it is within the overlap. `stride` is a guess at a piece's length.
    """

    def __init__(
        self,
        text: str,
        seen: str,
        blocks: list[Block],
        fits: Fits,
        shares: Fits | None,
        stride: int,
    ) -> None:
        self._text = text
        self._views = (text,) if seen is text else (text, seen)
        self._ahead = blocks[::-1]
        self._near: list[Block] = []
        self._fits = cache(fits)
        self._shares = shares
        self._stride = stride

    def spans(self) -> list[Span]:
        spans: list[Span] = []
        done = 0
        while (fresh := _end_of(_BLANK, self._text, done)) < len(self._text):
            behind = spans[-1][0] if spans else 0
            self._near = [block for block in self._near if block.end > behind]
            start, end = self._next_span(spans[-1] if spans else None, fresh)
            if done < start and self._fits(done, end):
                start = done  # the blank lines that the piece before had no room for
            if spans and self._first_word(fresh, end) >= end:
                spans[-1:] = self._mend(spans[-1], (start, end))
            elif self._text[start:end].strip(" \t\r\n"):
                spans.append((start, end))
            done = end
        return spans

    def _next_span(self, previous: Span | None, fresh: int) -> Span:
        end = self._good_end(fresh, fresh)
        if previous and self._shares and end:
            start = self._overlap_start(previous)
            shared_end = start < previous[1] and self._good_end(start, fresh)
            # The overlap gives way if it would push the cut into a line that fits without it.
            if shared_end and (self._ends_a_line(shared_end) or self._text[end - 1] != "\n"):
                return start, shared_end
        return fresh, end or self._any_end(fresh)

    def _ends_a_line(self, cut: int) -> bool:
        return cut == len(self._text) or self._text[cut - 1] == "\n"

    def _good_end(self, start: int, fresh: int) -> int | None:
        """A cut that leaves words in the piece, and parts no opener or closer from its body."""
        reach = self._reach(start)
        if reach is None:
            return len(self._text)
        stub = None
        for level, cuts in enumerate(
            self._boundaries(start, self._first_word(fresh, reach), reach)
        ):
            for cut in self._ranked(start, cuts):
                if self._is_good(cut) and self._fits(start, cut):
                    # To avoid a stub we cut a list, a table or code, but no paragraph.
                    is_in_prose = level == _LINES and not self._is_in(cut, "code", "table")
                    if level > _LINES or not (is_in_prose or self._is_stub(start, cut, reach)):
                        return cut
                    stub = stub or cut
            if stub and level == _LINES:
                return stub
        return None

    def _is_stub(self, start: int, cut: int, reach: int) -> bool:
        """A few words that lead in, such as "The options are:", win searches and answer nothing."""
        is_half_empty = 2 * cut - start < reach and self._fits(start, 2 * cut - start)
        return is_half_empty or bool(_ENDS_IN_A_LEAD_IN(self._text, max(cut - 40, start), cut))

    def _any_end(self, start: int) -> int:
        reach = self._reach(start) or len(self._text)
        # Blocks that overlap may each fit, and yet leave no cut between them.
        for spares_blocks in (True, False):
            for cut in self._cuts(start, start, reach):
                if not (spares_blocks and self._breaks_a_block(cut)) and self._fits(start, cut):
                    return cut
        if self._fits(start, start + 1):
            return start + 1
        raise TooSmall(start)

    def _reach(self, start: int) -> int | None:
        """An offset that is out of a piece's reach, if there is one. Notes the blocks up to it."""
        size, length = len(self._text), self._stride + 1
        while (reach := min(start + length, size)) < size and self._fits(start, reach):
            length *= 2
        while self._ahead and self._ahead[-1].start <= reach:
            self._near.append(self._ahead.pop())
        return None if reach == size and self._fits(start, size) else reach

    def _first_word(self, start: int, end: int) -> int:
        """Looks on past `end`, where a tag that starts before it may close."""
        return max(_end_of(_BARE, text, start, end + self._stride) for text in self._views)

    def _cuts(self, start: int, low: int, high: int) -> Iterator[int]:
        """The cuts between `low` and `high` that a piece from `start` reaches, best first."""
        for cuts in self._boundaries(start, low, high):
            yield from self._ranked(start, cuts)

    def _ranked(self, start: int, cuts: Sequence[int]) -> Iterable[int]:
        if cuts and not self._fits(start, cuts[-1]):
            last = len(cuts) - 1
            cuts = cuts[: bisect_left(cuts, True, hi=last, key=lambda c: not self._fits(start, c))]
        if isinstance(cuts, range):
            return chain(filter(self._parts_characters, reversed(cuts)), reversed(cuts))
        return self._outermost_first(reversed(cuts))

    def _outermost_first(self, cuts: Iterable[int]) -> Iterator[int]:
        """Lazy, because the first cut outside all blocks is nearly always taken."""
        inner = []
        for cut in cuts:
            if depth := sum([block.start < cut < block.end for block in self._near]):
                inner.append((depth, -cut))
            else:
                yield cut
        yield from (-cut for _, cut in sorted(inner))

    def _boundaries(self, start: int, low: int, high: int) -> Iterator[Sequence[int]]:
        """The offsets between `low` and `high`, for each kind of boundary."""
        edges = {edge for block in self._near for edge in (block.start, block.end)}
        for blank in _BLANK_LINES(self._text, low, high):
            edges.update(blank.span("cut"))
        yield self._outside_code(sorted([cut for cut in edges if low < cut < high]))
        for level, find in enumerate(_SMALLER_BOUNDARIES, 1):
            # Within a line, look on to where a tag or a link that starts in reach may close.
            found = find(self._text, start, high + (self._stride if level > _LINES else 20))
            cuts = [cut for place in found if low < (cut := place.end("cut")) < high]
            yield self._outside_code(cuts) if level < _LINES else cuts
        yield range(low + 1, high)

    def _outside_code(self, cuts: list[int]) -> list[int]:
        for block in self._near:
            if block.kind == "code":
                del cuts[bisect_right(cuts, block.start) : bisect_left(cuts, block.end)]
        return cuts

    def _is_in(self, cut: int, *kinds: Kind) -> bool:
        return any(block.start < cut < block.end and block.kind in kinds for block in self._near)

    def _breaks_a_block(self, cut: int) -> bool:
        """Whether the cut is inside a block that should be whole, and could be."""
        return any(
            block.start < cut < block.end and block.kind != "group" and self._is_small(block)
            for block in self._near
        )

    def _is_small(self, block: Block) -> bool:
        return block.end - block.start <= 64 * self._stride and self._fits(block.start, block.end)

    def _is_good(self, cut: int) -> bool:
        for block in self._near:
            if block.start < cut < block.end:
                after_opener = cut <= _end_of(_SPACE, self._text, block.body_start, cut)
                before_closer = block.body_end < block.end and block.body_end <= _end_of(
                    _SPACE, self._text, cut, cut + self._stride
                )
                if block.kind != "hidden" and (after_opener or before_closer):
                    return False
        return not self._breaks_a_block(cut)

    def _parts_characters(self, cut: int) -> bool:
        """Not CR from LF, a letter from its accent, or the parts of an emoji."""
        before, after = self._text[cut - 1], self._text[cut]
        is_joined = "\u200d" in (before, after) or unicodedata.category(after) in ("Mn", "Mc", "Sk")
        return not is_joined and before + after != "\r\n"

    def _mend(self, previous: Span, bare: Span) -> list[Span]:
        """Join a piece without words to the one before it, or give it the end of that one."""
        (start, stop), end = previous, bare[1]
        if self._fits(start, end):
            return [(start, end)]
        if not self._text[bare[0] : end].strip(" \t\r\n"):
            return [previous]
        if self._fits(stop - 1, end):
            for cut in self._cuts(start, self._first_word(start, stop), stop):
                if self._text[cut - 1] not in " \t\n>。，":
                    break  # a bare piece is better than a broken word
                has_words = self._first_word(cut, stop) < stop
                both_fit = has_words and self._fits(cut, end) and self._fits(start, cut)
                if both_fit and self._is_good(cut):
                    return [(start, cut), (cut, end)]
        return [previous, bare]

    def _overlap_start(self, previous: Span) -> int:
        start, end = previous
        shares = self._shares
        for cuts in self._boundaries(start, start, end) if shares else ():
            if isinstance(cuts, range) and " " in self._text[start:end]:
                break
            for cut in cuts[bisect_left(cuts, True, key=lambda cut: shares(cut, end)) :]:  # type: ignore[misc]
                if self._first_word(cut, end) < end and self._is_good(cut):
                    return cut
        return end


def _end_of(match: Callable[..., re.Match[str] | None], text: str, *limits: int) -> int:
    found = match(text, *limits)
    return found.end() if found else limits[0]
