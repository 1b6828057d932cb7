"""What a run over a synthetic listing of 10 million files moves, and how evenly. No timings."""

from statistics import median

from benchmarks.measure import header, row, sized
from benchmarks.synthetic import SyntheticBucket, measured_run


def spread(tasks):
    return f"{len(tasks):,}: {median(tasks):,.0f} / {max(tasks):,}"


def main(scratch):
    # A few files that claim to be large give OUTPUT as many shards as it can ever have.
    measured_run(SyntheticBucket(sized(40_000), file_size=2 * 2**20), scratch / "output")
    header(
        "Files listed",
        "largest element",
        "largest side input",
        "commit",
        "listing tasks: median / most files",
        "shards: median / most files",
    )
    for count in map(sized, (1_000_000, 10_000_000)):
        sizes = measured_run(SyntheticBucket(count), scratch / "output")
        assert sum(sizes.listing_tasks) == sum(sizes.shard_tasks) == count
        megabytes = (f"{size / 1e6:.2f} MB" for size in sizes[:3])
        row(f"{count:,}", *megabytes, spread(sizes.listing_tasks), spread(sizes.shard_tasks))
