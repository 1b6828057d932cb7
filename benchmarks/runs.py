"""Whole runs against the peers: a first run, one with no change, and one after edits."""

from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.chart import draw
from benchmarks.measure import (
    IS_TRIAL,
    OURS,
    against,
    fresh,
    header,
    memory,
    peer,
    process,
    ratio,
    row,
    seconds,
    sized,
)

STEPS = ("first run", "unchanged", "edited")
TEN_MAPPINGS = [
    *(f"--map=title{n}=/sections/h{n}" for n in range(1, 5)),
    *("--map=page=/front_matter/title", "--map=day=/front_matter/ms.date", "--map=link=anchor"),
    *(
        "--map=url=metadata_storage_path",
        "--map=bytes=metadata_storage_size",
        "--map=at=ordinal_position",
    ),
]
OUR_RUNS = {
    "`run`": [*OURS, "run"],
    "`run`, Avro": [*OURS, "run", "--format=avro"],
    "`run`, oneToOne": [*OURS, "run", "--submode=oneToOne"],
    "`run`, oneToOne, Avro": [*OURS, "run", "--submode=oneToOne", "--format=avro"],
}
MAPPED = {"`run`, ten mappings": [*OURS, "run", *TEN_MAPPINGS]}
ON_BEAM = {"`run`, on Beam's local runner": [*OURS, "run", "--runner=FnApiRunner"]}
STATELESS = {"stock Beam": peer("plain_beam"), "floor": peer("floor")}
LLAMAINDEX = {"LlamaIndex": peer("llamaindex")}
SLOW = {"LangChain": peer("langchain"), "CocoIndex": peer("cocoindex")}
PEERS = LLAMAINDEX | STATELESS | SLOW


def compare(scratch, title, before, after, contestants, rounds):
    """Prints a table, and returns each contestant's ratios to the first."""
    if IS_TRIAL and title != "corpus":  # every contestant has played by then
        contestants = dict(list(contestants.items())[:1])
    source = inputs.write(fresh(scratch / "source"), before)
    costs = {name: {step: [] for step in STEPS} for name in contestants}
    for number in range(sized(rounds)):
        playing = {n: c for n, c in contestants.items() if n not in SLOW or number == 0}
        outputs = {name: scratch / f"output{at}" for at, name in enumerate(playing)}
        for step in STEPS:
            if step == "edited":
                inputs.move_to(source, before, after)
            for name, command in playing.items():
                if step == STEPS[0]:
                    # Just before its own turn, or the first to play gets all the freed memory.
                    fresh(outputs[name])
                if step == STEPS[0] or name not in STATELESS:
                    costs[name][step].append(process(*command, source, outputs[name]))
        inputs.move_to(source, after, before)
    ours = next(iter(costs.values()))
    header(title, *STEPS, "peak memory")
    ratios = {}
    for name, steps in costs.items():
        taken = [(steps[step], ours[step][: len(steps[step])]) for step in STEPS if steps[step]]
        cells = [seconds(pair[0]) if steps is ours else against(*pair) for pair in taken]
        row(
            name,
            *cells,
            *[""] * (3 - len(cells)),
            memory([c for step in steps.values() for c in step]),
        )
        ratios[name] = [ratio(*pair) for pair in taken]
    return ratios


def with_edits(files):
    """Every hundredth file gets another line."""
    return files | {name: files[name] + b"\nMore.\n" for name in list(files)[::100]}


def main(scratch):
    run, sizes = partial(compare, scratch), inputs.sizes()
    corpus = sizes["corpus"]
    ratios = run(
        "corpus", corpus, inputs.corpus_files("after"), OUR_RUNS | MAPPED | ON_BEAM | PEERS, 3
    )
    charted = {name: ratios[name] for name in ("`run`", "LlamaIndex", "stock Beam", *SLOW)}
    draw(charted, STEPS, scratch if IS_TRIAL else Path(__file__).parents[1] / "docs")
    unusual = {
        f"{kind}/{number}.md": text.encode()
        for kind, texts in inputs.unusual_texts(inputs.decoded(corpus)).items()
        for number, text in enumerate(texts)
    }
    for title, files, peers in (
        ("the five unusual kinds", unusual, LLAMAINDEX | STATELESS),
        ("100 files", sizes["100 files"], PEERS),
        ("1 file", sizes["1 file"], PEERS),
    ):
        run(title, files, with_edits(files), OUR_RUNS | peers, 3)
