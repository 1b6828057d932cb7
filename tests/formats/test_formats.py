import io
import json

import fastavro
import pytest

from tests.support.runs import assert_true_to, run

DEEP = "---\na: [1, {b: null}]\n---\n" + "".join(
    f"{'#' * n} H{n}\na\u2028b\x85c 茶\n" for n in range(1, 7)
)


@pytest.mark.parametrize("submode", ["oneToMany", "oneToOne"])
@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_documents_survive_each_format(source, output, format, submode):
    run(source.fill({"a\u2029.md": DEEP}), output, f"--format={format}", f"--submode={submode}")
    assert_true_to(source, output, f"--submode={submode}")


def test_no_avro_type_is_recursive(source, output):
    run(source.fill({"a.md": DEEP}), output, "--format=avro", "--submode=oneToOne")
    names = []

    def visit(kind):
        if isinstance(kind, list):
            list(map(visit, kind))
        elif isinstance(kind, dict):
            names.extend([kind["name"]] if kind["type"] == "record" else [])
            visit([field["type"] for field in kind.get("fields", ())] or kind.get("items", "null"))
        else:
            assert kind in ("null", "string", "int", "long"), "a reference to a named type"

    data = output.read("changes/000001/shard-000000.avro")
    visit(json.loads(fastavro.reader(io.BytesIO(data)).metadata["avro.schema"]))
    assert len(set(names)) == 8


@pytest.mark.full
def test_one_file_of_large_rows_gives_small_avro_blocks(source, output):
    """BigQuery refuses a block of more than 16 MB."""
    rows = (json.dumps({"text": f"{n:05}" * 4000}) for n in range(1200))
    run(
        source.fill({"a.jsonl": "\n".join(rows)}),
        output,
        "--format=avro",
        "--parsing-mode=jsonLines",
    )
    for folder in ("sections/", "changes/"):
        (name,) = output.names(folder)
        blocks = list(fastavro.block_reader(io.BytesIO(output.read(name))))
        assert sum(block.num_records for block in blocks) == 1200
        assert max(block.size for block in blocks) < 4 * 2**20
