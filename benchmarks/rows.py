"""One large file of each kind: time must follow its size, and memory stay bounded."""

import json
import random

from benchmarks.measure import OURS, against, fresh, header, memory, process, row, seconds, sized

_WORDS = ["green", "black", "oolong", "leaf", "kettle", "steep", "thé", "cup", "water", "tin"]
KINDS = {
    "JSON Lines": (
        "a.jsonl",
        "jsonLines",
        "",
        lambda n, t: json.dumps({"n": n, "price": n / 8, "text": t}) + "\n",
    ),
    "CSV": ("a.csv", "delimitedText", "n,price,text\n", lambda n, t: f'{n},{n / 8},"{t}"\n'),
    "Markdown": ("a.md", "markdown", "", lambda n, t: f"## Section {n}\n\n" + f"{t}\n" * 6 + "\n"),
}


def main(scratch):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(_WORDS, k=25)) for _ in range(1000)]
    header(
        "One file",
        "50 MB",
        "200 MB",
        "documents",
        "peak memory",
        "200 MB, one row added",
        "peak memory",
    )
    for kind, (name, mode, top, line) in KINDS.items():
        source, costs = fresh(scratch / "source"), []
        source.mkdir()
        command = [*OURS, "run", f"--parsing-mode={mode}", source]
        for megabytes in (50, 200):
            with (source / name).open("wb") as file:
                size, count = file.write(top.encode()), 0
                while size < sized(megabytes * 10**6):
                    size += file.write(line(count, texts[count % 1000]).encode())
                    count += 1
            costs.append([process(*command, fresh(scratch / "output"))])
        with (source / name).open("a") as file:
            file.write(line(count, "more"))
        small, large, again = *costs, [process(*command, scratch / "output")]
        row(
            kind,
            seconds(small),
            against(large, small),
            f"{count:,}",
            memory(large),
            seconds(again),
            memory(again),
        )
