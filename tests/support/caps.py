"""What must hold for the pieces of any text."""

import re
from itertools import groupby

from beam_markdown import split_sections


def assert_capped(text, measure, cap, **options):
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
    pieces = split_sections(text, **options)
    grouped = groupby(pieces, lambda piece: (piece.headers, piece.occurrence, piece.anchor))
    for section, (identity, group) in zip(split_sections(text), grouped, strict=True):
        group = list(group)
        assert identity == (section.headers, section.occurrence, section.anchor)
        assert [piece.piece for piece in group] == list(range(len(group)))
        for piece in group:
            assert 0 < measure(piece.content) <= cap
            own = lines[piece.start_line - 1 : piece.end_line]
            spare = len("".join(own)) - len(piece.content)
            assert piece.content in "".join(own)
            assert spare <= len(own[0]) + len(own[-1]) - 2 or len(own) == 1
        if measure(section.content) <= cap:
            assert group == [section]
        elif not options.get("overlap"):
            # Only white space that fits into neither neighbour may go.
            joined = "".join(piece.content for piece in group)
            assert re.sub(r"[ \t\r\n]", "", joined) == re.sub(r"[ \t\r\n]", "", section.content)
    return pieces
