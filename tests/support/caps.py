"""What must hold for the pieces of any text."""

import re
from itertools import groupby

from beam_markdown import split_sections


def assert_capped(text, measure, cap, **options):
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
    pieces = split_sections(text, **options)
    grouped = groupby(pieces, lambda piece: (piece.headers, piece.occurrence, piece.anchor))
    sections = split_sections(text, file_name=options.get("file_name", ""))
    for section, (identity, group) in zip(sections, grouped, strict=True):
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
            assert _without_spaces(group) == _without_spaces([section])
    return pieces


def assert_search_text_capped(text, measure, cap, **options):
    """Here the cap binds `search_text`, and the pieces still add up to their sections."""
    pieces = split_sections(text, search_text=True, **options)
    assert all(measure(piece.search_text) <= cap for piece in pieces if piece.search_text)
    assert all(piece.content in text for piece in pieces)
    sections = split_sections(text, file_name=options.get("file_name", ""))
    if not options.get("overlap"):
        assert _without_spaces(pieces) == _without_spaces(sections)
    return pieces


def _without_spaces(sections):
    return re.sub(r"[ \t\r\n]", "", "".join(section.content for section in sections))


_MARKUP_LINE = r"(?:```|~~~|:::|!!!|\?\?\?|=== ).*|\$\$"


def is_bare(content):
    """Only fence lines and tags. Written apart from the product's own check."""
    rest = re.sub(rf"(?m)^[ \t>]*(?:{_MARKUP_LINE})\s*$", "", content)
    return not re.sub(r"</?[A-Za-z][^<>]*>|\{%[^{}]*%\}", "", rest).strip()


def cut_pieces(pieces):
    """Those that a cap made, and not whole sections."""
    following = [*(piece.piece for piece in pieces[1:]), 0]
    return [piece for piece, then in zip(pieces, following, strict=False) if piece.piece or then]


def assert_hardly_bare(pieces_of_each_file):
    total, bare = 0, []
    for pieces in pieces_of_each_file:
        total += len(pieces)
        bare += [piece.content for piece in cut_pieces(pieces) if is_bare(piece.content)]
    assert len(bare) < total / 1000, bare
