import pytest

from tests.support.runs import assert_true_to, changes, command, run, sections

FILES = {
    "jsonLines": {
        "a.jsonl": '{"recordid": 1, "t": "a1"}\n{"recordid": 2, "t": "a2"}\n',
        "b.jsonl": '{"recordid": 1, "t": "b1"}\n{"recordid": 3, "t": "b3"}\n',
    },
    "delimitedText": {
        "a.csv": "recordid, t\n1, a1\n2, a2\n",
        "b.csv": "recordid, t\n1, b1\n3, b3\n",
    },
}
KEYED = ["--parsing-mode=delimitedText", "--map=id=recordid"]


@pytest.mark.parametrize("format", ["jsonl", "avro"])
@pytest.mark.parametrize("mode", FILES)
def test_generated_keys_keep_every_row_and_delete_removed_ones(source, output, mode, format):
    flags = [f"--parsing-mode={mode}", f"--format={format}"]
    assert run(source.fill(FILES[mode]), output, *flags).counts("documents") == {"add": 4}
    name, text = next(iter(FILES[mode].items()))
    source.write(name, "".join(text.splitlines(keepends=True)[:-1]))
    assert run(source, output, *flags).counts("documents") == {"delete": 1}
    assert_true_to(source, output, flags[0])


@pytest.mark.parametrize("mode", FILES)
def test_a_collision_names_both_files(source, output, mode):
    flags = [f"--parsing-mode={mode}", "--map=id=recordid"]
    failures = run(source.fill(FILES[mode]), output, *flags, status=1).summary["failures"]
    first, second = (f"{source.url}/{name}" for name in FILES[mode])
    assert [failure["path"] for failure in failures] == [first, second]
    assert f"the key '1' is also in {second}" in failures[0]["cause"]
    assert f"is also in {first}" in command("split", source.url, *flags, status=1).err


def test_the_last_file_wins_until_it_goes(source, output):
    flags = [*KEYED, "--on-duplicate-key=last"]
    run(source.fill(FILES["delimitedText"]), output, *flags)
    assert sections(output)["1"]["t"] == "b1"
    assert run(source, output, *flags).counts("documents") == {}
    source.delete("b.csv")
    assert run(source, output, *flags).counts("documents") == {"update": 1, "delete": 1}
    assert sections(output)["1"]["t"] == "a1"


def test_a_key_that_repeats_within_a_file(source, output):
    source.write("a.csv", "recordid,t\n1,x\n2,y\n1,z\n")
    assert "lines 2 and 4 both have the key '1'" in run(source, output, *KEYED, status=1).err
    run(source, output, *KEYED, "--on-duplicate-key=last")
    assert sections(output)["1"]["t"] == "z"


def test_a_renamed_file_moves_its_keys(source, output):
    run(source.fill({"a.csv": "recordid,t\n1,x\n"}), output, *KEYED)
    (source.path / "a.csv").rename(source.path / "b.csv")
    assert run(source, output, *KEYED, "--dry-run").counts("documents") == {"move": 1}
    run(source, output, *KEYED)
    assert [(change["action"], change["id"]) for change in changes(output, 2)] == [("move", "1")]


def test_a_file_that_fails_halfway_leaves_no_trace(source, output):
    rows = "".join(f"{n},old\n" for n in range(2500))
    run(source.fill({"a.csv": f"recordid,t\n{rows}"}), output, *KEYED)
    before = sections(output)
    source.write("a.csv", f"recordid,t\n{rows.replace('old', 'new')}1,2,3\n")
    assert run(source, output, *KEYED, status=1).counts("documents") == {}
    assert sections(output) == before


@pytest.mark.full
def test_on_beam_a_key_moves_between_files(source, output):
    flags = ["--parsing-mode=jsonLines", "--runner=FnApiRunner"]
    run(source.fill({"a.jsonl": '{"id": "k"}', "b.jsonl": '{"id": "l"}'}), output, *flags)
    result = run(source.fill({"b.jsonl": '{"id": "k"}'}), output, *flags, status=1)
    assert "is also in" in result.err
    source.delete("a.jsonl")
    run(source, output, *flags, "--only=a.jsonl", "--only=b.jsonl")
    assert_true_to(source, output, flags[0])
