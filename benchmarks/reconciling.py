"""A million documents in PostgreSQL, compared with an OUTPUT that knows nothing of them."""

from benchmarks import inputs
from benchmarks.measure import OURS, fresh, header, memory, process, row, sized
from tests.support.indexes import search_index

SECTIONS_PER_FILE = 50


def main(scratch):
    files = {
        f"{n // 1000}/{n}.md": b"".join(
            b"# Part %d\nThe text of part %d in file %d.\n" % (part, part, n)
            for part in range(SECTIONS_PER_FILE)
        )
        for n in range(sized(20_000))
    }
    source, output = inputs.write(scratch / "source", files), scratch / "output"
    header("Documents", "first load", "reconciling", "reconciling on Beam's local runner")
    with search_index("postgres") as index:
        index.create("id", "content", "metadata_storage_path", number="ordinal_position")
        index.sql("ALTER TABLE THE_TABLE ADD sections jsonb")
        run = (*OURS, "run", source, output, f"--target={index.direct_url}", index.flags[1])
        costs = [process(*run)]
        for runner in ([], ["--runner=FnApiRunner"]):
            fresh(output)
            costs.append(process(*run, *runner))
        (count,) = index.sql("SELECT count(*) FROM THE_TABLE").fetchone()
    assert count == len(files) * SECTIONS_PER_FILE
    row(f"{count:,}", *(memory([cost]) for cost in costs))
