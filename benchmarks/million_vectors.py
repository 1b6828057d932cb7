"""A million vectors of a stand-in model: the memory to store and find them, and an edit's reads."""

import json
import sys
from hashlib import shake_128
from pathlib import Path

import numpy as np

from beam_markdown.embedding import packs, vectors
from beam_markdown.embedding.stage import embed_output
from beam_markdown.stores.location import locate
from benchmarks import inputs
from benchmarks.measure import OURS, header, memory, process, row, sized
from tests.support.embedding import CountingModel

SECTIONS_A_FILE = 100


def stand_in_vector(text):
    return (np.frombuffer(shake_128(text.encode()).digest(384), "i1") / 128).astype("<f4").tobytes()


class StandIn(CountingModel):
    dimensions = 384

    def batches(self, texts, most):
        return super().batches(texts, min(most, 256))

    def embed_documents(self, texts):
        return list(map(stand_in_vector, texts))


def text(file, section):
    return f"text {file} {section}\n"


def embed(output, _files):
    return embed_output(output, StandIn()).embedded


def look_up(output, files):
    """Fetches every vector, and compares it with what it should be."""
    store = vectors.VectorStore(output, StandIn().name)
    for start in range(0, files, 100):
        for section in range(0, SECTIONS_A_FILE, 10):
            texts = [
                text(file, section + at)
                for file in range(start, min(start + 100, files))
                for at in range(10)
            ]
            assert store.get(texts) == list(map(stand_in_vector, texts))
    return 0


def step(name, output, files):
    """Runs in a process of its own, and notes how many vectors it embedded and read."""
    read_record, reads = packs.read_record, 0

    def counting(*arguments):
        nonlocal reads
        reads += 1
        return read_record(*arguments)

    packs.read_record = vectors.read_record = counting
    embedded = {"embed": embed, "look_up": look_up}[name](locate(output, "OUTPUT"), files)
    Path(f"{output}.json").write_text(json.dumps([embedded, reads]))


def main(scratch):
    files, source, output = sized(10_000), scratch / "source", scratch / "output"

    def page(file):
        return "".join(f"# H\n{text(file, n)}" for n in range(SECTIONS_A_FILE)).encode()

    def measure(title, name):
        cost = process(sys.executable, "-m", __name__, name, output, files)
        embedded, reads = json.loads(Path(f"{output}.json").read_text())
        row(title, memory([cost]), f"{embedded:,}", f"{reads:,}")

    header("A million vectors", "peak memory", "texts embedded", "vectors read")
    inputs.write(source, {f"{file // 100}/{file}.md": page(file) for file in range(files)})
    process(*OURS, "run", source, output, "--format=avro")
    measure("embed, store and publish", "embed")
    measure("look all of them up", "look_up")
    inputs.write(source, {"0/7.md": page(7) + b"# New\nnew text\n"})
    process(*OURS, "run", source, output, "--format=avro")
    measure("after a one-file edit", "embed")


if __name__ == "__main__":
    step(sys.argv[1], sys.argv[2], int(sys.argv[3]))
