"""Compare the scan with the plain parser: python -m tests.support.compare_scan COUNT [SEED]."""

import random
import sys

from beam_markdown.parsing.scan import find_headers
from tests.support.generated import plain_headers, tangled_markdown


def disagreements(count, seed):
    rng = random.Random(seed)
    texts = (tangled_markdown(rng) for _ in range(count))
    return [text for text in texts if find_headers(text) != plain_headers(text)]


if __name__ == "__main__":
    count = int(sys.argv[1])
    found = disagreements(count, int(sys.argv[2]) if sys.argv[2:] else 0)
    print(*map(repr, sorted(found, key=len)[:10]), f"{len(found)} of {count} differ", sep="\n")
    sys.exit(bool(found))
