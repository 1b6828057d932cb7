"""Mix partial, full and killed runs: python -m tests.support.histories COUNT SEED."""

import itertools
import random
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from beam_markdown.indexing import plan
from beam_markdown.stores.local import LocalStore
from tests.support.edits import edit_at_random
from tests.support.folders import DiskFolder
from tests.support.runs import assert_true_to, replayed, run, sections, split

_SETTINGS = [[], ["--header-depth=h2"], ["--keys=position"], ["--exclude=b/"], ["--max-chars=60"]]


class _KilledError(BaseException):
    """No handler of the product takes it, so nothing is cleaned up."""


@contextmanager
def _killed_at(step):
    """From that write on, none takes effect. Yields a list that tells whether it came to that."""
    steps, killed = itertools.count(), []

    def dying(real):
        def operation(*arguments):
            if next(steps) >= step:
                raise _KilledError
            return real(*arguments)

        return operation

    with ExitStack() as stack:
        for name in ("writing", "sync", "move", "delete"):
            stack.enter_context(
                mock.patch.object(LocalStore, name, dying(getattr(LocalStore, name)))
            )
        try:
            yield killed
        except _KilledError:
            killed.append(True)


def _by_key(source, flags):
    return {document["id"]: document for document in split(source.url, *flags)}


def _check_partial_run(rng, source, output, flags, extra, ever):
    """Its paths become as a first run would have them, and all else stays."""
    paths = rng.sample([*sorted(ever), "a", "a/b/", "c", "none", "none.md"], rng.randint(1, 6))
    run(source, output, *flags, *extra, "--only=none.md")  # publishes what a killed run left
    before = sections(output)
    summary = run(source, output, *flags, *extra, *(f"--only={path}" for path in paths)).summary
    prefixes = tuple(f"{source.url}/{path.rstrip('/')}/" for path in paths)

    def is_named(document):
        return f"{document['metadata_storage_path']}/".startswith(prefixes)

    expected = {key: document for key, document in before.items() if not is_named(document)}
    expected |= {key: found for key, found in _by_key(source, flags).items() if is_named(found)}
    assert summary["partial"]
    assert sections(output) == expected == replayed(output)


def play_history(folder, seed, *runner, steps=12):
    """Counts the runs of each kind."""
    rng, played, ever = random.Random(seed), Counter(), {"keep.md"}
    source, output = DiskFolder(folder / "source"), DiskFolder(folder / "output")
    source.write("keep.md", "text")
    flags, sink, always = [], [], ["--max-shrink=1", "--new-settings"]
    with mock.patch.object(plan, "FILES_PER_SHARD", 2):
        for _ in range(steps):
            edit_at_random(rng, source, rng.choice([0, 3, 12]))
            ever.update(source.names())
            if rng.random() < 0.15:
                flags, sink = rng.choice(_SETTINGS), [f"--format={rng.choice(['jsonl', 'avro'])}"]
            kind = rng.choice(["partial", "partial", "partial", "killed", "killed", "full"])
            if kind == "partial":
                _check_partial_run(rng, source, output, flags, [*sink, *always, *runner], ever)
            elif kind == "full":
                run(source, output, *flags, *sink, *always, *runner)
            else:
                paths = rng.choice([[], [f"--only={path}" for path in sorted(ever)[::2]]])
                with _killed_at(rng.randrange(rng.choice([12, 60]))) as killed:
                    run(source, output, *flags, *sink, *always, *paths)
                kind = "killed" if killed else "not killed in time"
            played[kind] += 1
        run(source, output, *flags, *sink, *always, *runner)
        run(source, first := DiskFolder(folder / "first"), *flags, *sink)
    assert sections(output) == sections(first)
    assert_true_to(source, output, *flags)
    return played


if __name__ == "__main__":
    total = Counter()
    for number in range(int(sys.argv[1])):
        with tempfile.TemporaryDirectory() as scratch:
            total += play_history(Path(scratch), int(sys.argv[2]) + number)
    print(dict(total))
