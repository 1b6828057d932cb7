"""A run over one named path against a full one. The suite `scale` lends it its million files."""

from benchmarks import inputs
from benchmarks.measure import OURS, against, header, memory, process, row, seconds

_ROUNDS = 5


def compare(source, output, names, rng):
    command = [*OURS, "run", source, output]

    def edit(name):
        with (source / name).open("a") as file:
            file.write("\nEdited.\n")
        return name

    def delete(name):
        (source / name).unlink()
        return name

    def add(name):
        inputs.write(source, {(name := f"{name}.new.md"): b"New.\n"})
        return name

    def delete_folder(name):
        folder = (source / name).parent
        for path in folder.iterdir():
            path.unlink()
        folder.rmdir()
        return folder.name

    edit(names[0])
    full = [process(*command)]
    header("After this, at a million files", "`run`", "peak memory")
    row("one file edited; a full run", seconds(full), memory(full))
    for title, change in (("edited", edit), ("added", add), ("deleted", delete)):
        paths = (change(name) for name in rng.sample(names, _ROUNDS) if (source / name).exists())
        costs = [process(*command, f"--only={path}") for path in paths]
        row(f"one file {title}; `--only`", against(costs, full * len(costs)), memory(costs))
    costs = [process(*command, f"--only={delete_folder(names[-1])}")]
    row("a folder of 1,000 deleted; `--only`", against(costs, full), memory(costs))
