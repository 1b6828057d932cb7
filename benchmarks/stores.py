"""A first run on each emulator, with 20 ms added a request, against only reading with Beam."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks import inputs
from benchmarks.measure import OURS, against, header, peer, process, row, seconds
from tests.support.folders import object_store

COUNT = 2000


def main(scratch):
    texts = inputs.sample(inputs.corpus_files(), COUNT).values()
    header(
        f"{COUNT:,} objects",
        "first run",
        "`MatchFiles` and `ReadMatches`",
        "unchanged run",
        "objects it read",
    )
    for service in ("s3", "gcs", "azurite"):
        with object_store(service) as (make_folder, proxy), ThreadPoolExecutor(4) as pool:
            source, output = make_folder(), make_folder()
            list(pool.map(source.write, (f"{n % 20}/{n}.md" for n in range(COUNT)), texts))
            proxy.delay = 0.02
            command = [*OURS, "run", source.url, output.url, *source.flags]
            ours = [process(*command)]
            proxy.requests.clear()
            again = [process(*command)]
            reads = sum(request.path.endswith(".md") for request in proxy.requests)
            theirs = [process(*peer("match_files"), source.url, COUNT, *source.flags)]
            row(service, seconds(ours), against(theirs, ours), seconds(again), reads)
