"""From a folder to stored vectors with a real model, against the peers and a bare ONNX loop."""

import json
from pathlib import Path
from tempfile import mkdtemp

from beam_markdown.embedding.model_files import find_model
from beam_markdown.embedding.models import load_model
from benchmarks import inputs
from benchmarks.measure import (
    IS_TRIAL,
    OURS,
    against,
    header,
    memory,
    peer,
    process,
    row,
    seconds,
    take_turns,
)
from tests.support.corpus import corpus
from tests.support.folders import DiskFolder
from tests.support.runs import sections

MODEL, EXPORT = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
SITE = "powershell/reference/docs-conceptual/developer"
PEERS = {
    "LlamaIndex": ("llamaindex", MODEL),
    "LangChain": ("langchain", MODEL),
    "CocoIndex": ("cocoindex", MODEL),
    "LlamaIndex on ONNX (fastembed)": ("llamaindex", EXPORT),
}


def site_files():
    folder = corpus("before") / SITE
    paths = sorted(path for guide in ("cmdlet", "format") for path in folder.glob(f"{guide}/*.md"))
    return {str(p.relative_to(folder)): p.read_bytes() for p in paths[: 3 if IS_TRIAL else None]}


def texts_of(output):
    return {document["search_text"] for document in sections(DiskFolder(output)).values()} - {""}


def ours(source, output):
    """Like each contestant, it gives its cost and the texts that it embedded."""
    known = texts_of(output)
    target = f"--target=sqlite:///{output}.db"
    cost = process(*OURS, "run", source, output, f"--embed={EXPORT}", target)
    return cost, sorted(texts_of(output) - known)


def theirs(script, model, source, output):
    cost = process(*peer(script), source, output, model)
    return cost, list(map(json.loads, (output / "embedded.jsonl").read_text().splitlines()))


def play(source, scratch):
    return {"`run --embed`, to SQLite": ours(source, scratch / "ours")} | {
        name: theirs(*PEERS[name], source, scratch / f"peer{at}") for at, name in enumerate(PEERS)
    }


def main(scratch):
    model, files = load_model(EXPORT), site_files()
    export = find_model(EXPORT).tokenizer.parent
    source = inputs.write(scratch / "source", files)
    loads = play(source, scratch)
    our_load, our_texts = next(iter(loads.values()))
    (scratch / "texts.json").write_text(json.dumps(our_texts))

    def new_output():
        return Path(mkdtemp(dir=scratch), "output")

    racers = {
        "`run --embed`": lambda: ours(source, new_output())[0],
        "a bare ONNX loop": lambda: process(*peer("onnx_loop"), scratch / "texts.json", export),
        "CocoIndex": lambda: theirs(*PEERS["CocoIndex"], source, new_output())[0],
    }
    close_race = take_turns(3, racers)
    inputs.write(source, {name: files[name] + b"\nMore.\n" for name in list(files)[::50]})
    edits = loads if IS_TRIAL else play(source, scratch)  # importing torch takes most of a trial
    our_edit = next(iter(edits.values()))[0]

    def timed(cost, our_cost):
        return seconds([cost]) if cost is our_cost else against([cost], [our_cost])

    header("With a model", "first load", "texts", "tokens", "edited", "texts again", "peak memory")
    for name, (load, texts) in loads.items():
        sizes = f"{len(texts):,}", f"{model.count_tokens(texts):,}"
        edited = timed(edits[name][0], our_edit), len(edits[name][1])
        row(name, timed(load, our_load), *sizes, *edited, memory([load]))
    again, *others = close_race.values()
    header("In three rounds", *close_race)
    row("first load", seconds(again), *(against(costs, again) for costs in others))
