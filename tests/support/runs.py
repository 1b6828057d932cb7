"""Run the command in this process, and read OUTPUT as an outside reader would."""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import fastavro

from beam_markdown.cli.main import main

PROJECT = Path(__file__).parents[2]
REFERENCE = Path(os.environ.get("REFERENCE_DATA", PROJECT.parent / "shared"))
COMMAND = [sys.executable, "-m", "beam_markdown"]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def summary(self):
        return json.loads(self.out)

    def counts(self, group):
        return {k: v for k, v in self.summary[group].items() if v and k not in ("total", "read")}


def command(*arguments, status=0):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            found = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            found = stop.code
    out.seek(0)
    result = Result(found, out.read(), err.getvalue())
    assert status is None or found == status, result
    return result


def run(source, output, *flags, status=0):
    flags = (*dict.fromkeys((*source.flags, *output.flags)), *flags)
    return command("run", source.url, output.url, "--json", *flags, status=status)


def split(*arguments, status=0):
    return [
        json.loads(line) for line in command("split", *arguments, status=status).out.splitlines()
    ]


def records(folder, prefix):
    for name in folder.names(prefix):
        if name.endswith(".avro"):
            yield from map(_from_avro, fastavro.reader(io.BytesIO(folder.read(name))))
        elif name.endswith(".jsonl"):
            yield from map(json.loads, folder.read(name).decode().splitlines())


def _from_avro(record):
    if "action" in record:
        return record | {"document": record["document"] and _from_avro(record["document"])}
    record = {name: value for name, value in record.items() if value is not None}
    if "front_matter" in record:
        record["front_matter"] = json.loads(record["front_matter"])
    return record | json.loads(record.pop("_other_fields", "{}"))


def sections(output, key="id"):
    documents = list(records(output, "sections/"))
    by_key = {document[key]: document for document in documents}
    assert len(by_key) == len(documents), "a key is in sections/ twice"
    return by_key


def changes(output, number):
    return list(records(output, f"changes/{number:06}/"))


def replayed(output):
    """What a reader gets by applying the committed changes, each of which must make sense."""
    index = {}
    for name in output.names("runs/"):
        number = int(name[5:11])
        found = changes(output, number)
        assert len({change["id"] for change in found}) == len(found), "two changes of one key"
        for change in found:
            assert change["run"] == number
            assert (change["id"] in index) == (change["action"] != "add")
            assert index.get(change["id"]) != change["document"]
            if change["action"] == "delete":
                del index[change["id"]]
            else:
                index[change["id"]] = change["document"]
    return index


def assert_true_to(source, output, *flags):
    """Guarantee 1. `split` uses no state, diff or sink, so it stands for a first run."""
    expected = {document["id"]: document for document in split(source.url, *source.flags, *flags)}
    assert sections(output) == expected
    assert replayed(output) == expected
    command("verify", output.url, *output.flags)
