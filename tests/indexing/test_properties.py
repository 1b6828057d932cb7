"""Guarantee 1 under random edits and changes of settings."""

import json
import random

import pytest

from beam_markdown.indexing import chunks, plan
from beam_markdown.output import parts
from beam_markdown.output.parts import PartReader
from tests.support.definitions import as_flag, index, indexer
from tests.support.edits import edit_at_random
from tests.support.folders import DiskFolder
from tests.support.runs import assert_true_to, replayed, run, sections


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 3)


@pytest.mark.parametrize("seed", range(6))
def test_any_history_ends_as_a_first_run(seed, source, output, tmp_path):
    rng = random.Random(seed)
    choices = [
        ["--header-depth=h2"],
        ["--keep-empty", "--keys=position"],
        ["--submode=oneToOne"],
        ["--max-chars=60", "--header-path"],
        ["--map=title=/front_matter/title"],
        ["--exclude=b/", "--base-url=https://example.com/docs"],
        [as_flag(tmp_path, "index", index(content="String", start_line="Int64"))],
        [as_flag(tmp_path, "indexer", indexer(("/sections/h1", "top", "urlEncode")))],
        [],
    ]
    flags, sink = [], []
    source.write("keep.md", "text")
    for _ in range(8):
        edit_at_random(rng, source, rng.choice([0, 3, 12]))
        if rng.random() < 0.5:
            flags, sink = rng.choice(choices), [f"--format={rng.choice(['jsonl', 'avro'])}"]
        run(source, output, *flags, *sink, "--max-shrink=1", "--new-settings")
        assert sections(output) == replayed(output)
    first = DiskFolder(tmp_path / "first")
    run(source, first, *flags, *sink)
    assert sections(output) == sections(first)
    assert_true_to(source, output, *flags)


def held_by(paths, documents):
    return {key: d for key, d in documents.items() if d["metadata_storage_path"] in paths}


@pytest.mark.parametrize("policy", ["fail", "last"])
@pytest.mark.parametrize("seed", range(3))
def test_keys_from_the_data_may_move_and_collide(policy, seed, source, output, monkeypatch):
    monkeypatch.setattr(plan, "_LISTED_KEYS", 1000 if seed else 8)
    rng = random.Random(seed)
    flags = ["--parsing-mode=jsonLines", f"--on-duplicate-key={policy}"]
    sink = f"--format={'avro' if seed == 2 else 'jsonl'}"

    def write(number, keys):
        rows = ({"id": key, "text": rng.choice("ab")} for key in keys)
        source.write(f"{number}.jsonl", "\n".join(map(json.dumps, rows)))

    for _ in range(8):
        for number in rng.sample(range(8), 3):
            write(number, rng.sample(range(24), rng.randint(0, 3)))
        if rng.random() < 0.3:
            source.write(f"{rng.randrange(8)}.jsonl", "broken")
        if rng.random() < 0.3:
            source.delete(rng.choice(source.names()))
        before = sections(output)
        named = [f"--only={n}.jsonl" for n in rng.sample(range(8), rng.choice([0, 0, 4]))]
        result = run(source, output, *flags, sink, *named, "--max-failed-items=-1")
        after = sections(output)
        assert after == replayed(output)
        failed = {failure["path"] for failure in result.summary["failures"]}
        assert held_by(failed, after) == held_by(failed, before)
    keys = rng.sample(range(24), 24)
    for number in range(8):
        write(number, keys[3 * number : 3 * number + 3 + (policy == "last")])
    run(source, output, *flags, sink)
    assert_true_to(source, output, *flags)


def test_new_splitting_rules_read_every_file_again(source, output, monkeypatch):
    run(source.fill({"a.md": "text"}), output)
    monkeypatch.setattr(plan, "RULES_VERSION", plan.RULES_VERSION + 1)
    assert [run(source, output).summary["files"]["read"] for _ in range(2)] == [1, 0]


def test_a_run_rewrites_only_the_shards_that_changed(source, output):
    run(source.fill({f"{n}.md": "text" for n in range(40)}), output)
    before = {name: (output.path / name).stat().st_ino for name in output.names("sections/")}
    run(source.fill({"7.md": "edited", "8.md": "text"}), output)
    assert sum((output.path / name).stat().st_ino != before[name] for name in before) == 1


def test_another_depth_embeds_only_the_text_that_changed(source, output):
    run(source.fill({"a.md": "# A\none\n# B\ntwo\n### C\nthree\n"}), output)
    result = run(source, output, "--header-depth=h2")
    assert result.counts("documents") == {"move": 1, "update": 1, "delete": 1}


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_chunks_that_are_skipped_hide_no_change(format, source, output, monkeypatch):
    monkeypatch.setattr(chunks, "DOCUMENTS_PER_CHUNK", 2)
    monkeypatch.setattr(parts, "_HELD_BYTES", 2000)  # and the later ones spill to disk
    rng, rows = random.Random(0), [f"# {n}\ntext\n" for n in range(12)]
    for number in range(12):
        at = rng.randrange(len(rows) + 1)
        rows[at : at + rng.randrange(3)] = [f"# new {number}\ntext\n"] * rng.randrange(3)
        run(source.fill({"a.md": "".join(rows)}), output, f"--format={format}")
        assert sections(output) == replayed(output)


def test_an_added_row_decodes_only_the_last_chunk(source, output, monkeypatch):
    rows = "".join(f'{{"n": {n}}}\n' for n in range(3500))
    run(source.fill({"a.jsonl": rows}), output, "--parsing-mode=jsonLines")
    decoded, real = [], PartReader.decode
    monkeypatch.setattr(PartReader, "decode", lambda r, c: decoded.append(c[2]) or real(r, c))
    result = run(source.fill({"a.jsonl": rows + "{}"}), output, "--parsing-mode=jsonLines")
    # The old one is compared, and the new one is searched for a key that another file has.
    assert (result.counts("documents"), decoded) == ({"add": 1}, [500, 501])
