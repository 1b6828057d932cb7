"""Compare the scan with the plain parser: python -m tests.support.compare_scan COUNT [SEED]."""

import random
import sys
from itertools import cycle, islice

from beam_markdown.parsing.scan import find_headers
from tests.support.generated import PARSERS, plain_headers, tangled_markdown


def disagreements(count, seed, dialects=tuple(PARSERS)):
    """The dialects take turns. Plain CommonMark is compared with a parser that knows no other."""
    rng = random.Random(seed)
    texts = (
        (tangled_markdown(rng, dialect), dialect) for dialect in islice(cycle(dialects), count)
    )
    return [
        (text, dialect)
        for text, dialect in texts
        if find_headers(text, 0, dialect == "mdx") != plain_headers(text, dialect)
    ]


if __name__ == "__main__":
    count = int(sys.argv[1])
    found = disagreements(count, int(sys.argv[2]) if sys.argv[2:] else 0)
    print(
        *map(repr, sorted(found, key=lambda case: len(case[0]))[:10]),
        f"{len(found)} of {count} differ",
        sep="\n",
    )
    sys.exit(bool(found))
