"""A first run on each emulator, with 20 ms added a request, against only reading with Beam."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks import inputs
from benchmarks.measure import OURS, against, header, peer, process, row, seconds, sized
from tests.support.folders import object_store

# Beam builds an S3 client for every object.
COUNTS = {"s3": sized(500), "gcs": sized(2000), "azurite": sized(2000)}
NAMES = {"s3": "S3 (moto)", "gcs": "GCS", "azurite": "Azure Blob (Azurite)"}


def main(scratch):
    files = inputs.corpus_files()
    header(
        "Emulator",
        "objects",
        "first run",
        "`MatchFiles` and `ReadMatches`",
        "unchanged run",
        "objects it read",
    )
    for service, count in COUNTS.items():
        texts = inputs.sample(files, count).values()
        with object_store(service) as (make_folder, proxy), ThreadPoolExecutor(4) as pool:
            source, output = make_folder(), make_folder()
            list(pool.map(source.write, (f"{n % 20}/{n}.md" for n in range(count)), texts))
            proxy.delay = 0.02
            command = [*OURS, "run", source.url, output.url, *source.flags]
            ours = [process(*command)]
            proxy.requests.clear()
            again = [process(*command)]
            reads = sum(request.path.endswith(".md") for request in proxy.requests)
            theirs = [process(*peer("match_files"), source.url, count, *source.flags)]
            times = seconds(ours), against(theirs, ours), seconds(again)
            row(NAMES[service], f"{count:,}", *times, reads)
