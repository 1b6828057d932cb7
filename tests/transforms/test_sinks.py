"""Rows into Beam's own sinks, and `WriteSections`, in every mode."""

import io
import json
import pickle

import apache_beam as beam
import fastavro
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to

from beam_markdown import FindChanges, ReadSections, SplitSections
from beam_markdown.formats.export import avro_schema
from beam_markdown.transforms import write
from beam_markdown.transforms.write import WriteSections
from tests.support.definitions import fields, index
from tests.support.folders import DiskFolder, object_store
from tests.support.runs import records, run, split

PATH = "metadata_storage_path"
ROW = {"at": "2024-01-02T03:04:05Z", "class": "x", "tags": ["a"], "shop": {"city": "Pune"}}
ROW["place"] = {"type": "Point", "coordinates": [1.5, 2.5]}
FILES = {
    "a.md": "---\ntitle: Tea\n---\n# A\none\n## B\ntwo 茶\n",
    "b.md": "three",
    "c.csv": "name,price\ntea,3\ncoffee,4\n",
    "d.jsonl": json.dumps(ROW) + "\n{}\n",
}
TYPED = index(
    **{"class": "String", PATH: "String"},
    at="DateTimeOffset",
    tags="Collection(Edm.String)",
    shop=fields(city="String"),
    place="GeographyPoint",
)
# The keywords, and how many documents they give.
MODES = {
    "sections": ({}, 3),
    "mapped": ({"header_depth": "h2", "map": {"title": "/front_matter/title"}}, 3),
    "trees": ({"submode": "oneToOne"}, 2),
    "csv": ({"parsing_mode": "delimitedText", "map": {"other_fields": "name"}}, 2),
    "typed": ({"parsing_mode": "jsonLines", "index": TYPED}, 2),
}


@pytest.fixture(params=MODES)
def mode(request, source):
    source.fill(FILES)
    return MODES[request.param]


def written(folder, documents, **options):
    with beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | beam.Create(documents) | WriteSections(folder.url, **options)
    return list(records(folder, ""))


@pytest.mark.full
def test_rows_go_into_beams_sinks(mode, source, tmp_path):
    import pyarrow.parquet

    options, count = mode
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | ReadSections(source.url, **options).as_rows()
        rows | beam.io.WriteToAvro(f"{tmp_path}/rows.avro", shard_name_template="")
        rows | beam.io.WriteToParquet(f"{tmp_path}/rows.parquet", shard_name_template="")
        rows | beam.io.WriteToJson(f"{tmp_path}/rows.json", num_shards=1)
        sizes = rows | beam.GroupBy("id") | beam.MapTuple(lambda _, group: len(list(group)))
        assert_that(sizes, equal_to([1] * count))
    from_avro = list(fastavro.reader(io.BytesIO((tmp_path / "rows.avro").read_bytes())))
    from_parquet = pyarrow.parquet.read_table(tmp_path / "rows.parquet").to_pylist()
    from_json = list(map(json.loads, next(tmp_path.glob("rows.json*")).read_text().splitlines()))
    assert len(from_avro) == count
    assert from_parquet == from_avro
    assert [row["id"] for row in from_json] == [row["id"] for row in from_avro]


def test_a_row_holds_the_documents_values():
    def described(row):
        return row.content, row.sections.h1, row.start_line, json.loads(row.front_matter)

    with beam.Pipeline("FnApiRunner") as pipeline:
        files = pipeline | beam.Create([("a.md", "---\na: 1\n---\n# A\none\n"), ("b.md", b"\xff")])
        rows, _ = files | SplitSections().as_rows().with_failures()
        pickled = rows | beam.Reshuffle() | beam.Map(lambda row: pickle.loads(pickle.dumps(row)))
        found = pickled | beam.Map(described)
        assert_that(found, equal_to([("one\n", "A", 5, {"a": 1})]))


def test_documents_rows_and_avro_records_are_interchangeable(mode, source, tmp_path):
    options, count = mode
    with beam.Pipeline("FnApiRunner") as pipeline:
        documents = pipeline | ReadSections(source.url, **options)
        rows = pipeline | "Rows" >> ReadSections(source.url, **options).as_rows()
        documents | "Plain" >> WriteSections(tmp_path / "plain")
        rows | "From rows" >> WriteSections(tmp_path / "rows", **options)
        documents | "Avro" >> WriteSections(tmp_path / "avro", "avro", **options)
    plain, from_rows = (list(records(DiskFolder(tmp_path / n), "")) for n in ("plain", "rows"))
    assert len(plain) == count
    assert from_rows == plain
    (file,) = (tmp_path / "avro").iterdir()
    stored = fastavro.reader(io.BytesIO(file.read_bytes()))
    canonical = fastavro.schema.to_parsing_canonical_form
    assert canonical(stored.writer_schema) == canonical(avro_schema(**options))
    with beam.Pipeline("FnApiRunner") as pipeline:
        inputs = (pipeline | beam.Create(plain), pipeline | beam.io.ReadFromAvro(str(file)))
        assert_that(inputs | FindChanges(**options), equal_to([]))


def test_the_exported_schema_of_changes_is_that_of_a_run(source, output):
    run(source.fill(FILES), output, "--format=avro", "--header-depth=h2")
    stored = fastavro.reader(io.BytesIO(output.read(output.names("changes/")[0]))).writer_schema
    canonical = fastavro.schema.to_parsing_canonical_form
    assert canonical(stored) == canonical(avro_schema(changes=True, header_depth="h2"))


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_a_write_replaces_the_last_and_spares_other_files(source, output, format, monkeypatch):
    monkeypatch.setattr(write, "_BYTES_PER_FILE", 1)
    documents = split(source.fill(FILES).url)
    output.write("part-notes.txt", "mine")
    assert len(written(output, documents)) == len(output.names()) - 1 == 3
    assert written(output, documents[:1], format=format) == documents[:1]
    assert written(output, [], format=format) == []
    assert [name.rpartition(".")[2] for name in output.names()] == [format, "txt"]


def test_a_step_that_runs_twice_adds_no_copy(source, output, monkeypatch):
    def twice(real):
        return lambda *arguments: [real(*arguments), real(*arguments)][1]

    def with_a_lost_attempt(files, records, token, real=write._Files.write_draft):
        real(files, records, "f" * 32)
        return real(files, records, token)

    monkeypatch.setattr(write._Files, "write_draft", with_a_lost_attempt)
    for step in ("publish", "keep_only"):
        monkeypatch.setattr(write._Files, step, twice(getattr(write._Files, step)))
    documents = split(source.fill(FILES).url)
    assert written(output, documents) == documents
    assert len(output.names()) == 1


def test_avro_drops_no_field_in_silence(source, output):
    (document,) = split(source.fill({"a.md": "text"}).url)
    assert written(output, [document | {"score": 1}]) == [document | {"score": 1}]
    with pytest.raises(Exception, match="no field 'score'"):
        written(output, [document | {"score": 1}], format="avro")
    with pytest.raises(Exception, match="no field 'h3'"):
        written(output, [document], format="avro", header_depth="h2")
    assert len(list(records(output, ""))) == 1


def test_avro_blocks_stay_small(source, output):
    (document,) = split(source.fill({"a.md": "x" * 20_000}).url)
    assert len(written(output, [document] * 200, format="avro")) == 200
    blocks = fastavro.block_reader(io.BytesIO(output.read(output.names()[0])))
    assert max(block.size for block in blocks) < 2 * 2**20


@pytest.mark.full
@pytest.mark.parametrize("service", ["s3", "gcs", "azurite"])
def test_writing_to_an_object_store(service, source):
    with object_store(service) as (make_folder, _):
        output = make_folder()
        for text in ("one", "two"):
            source.write("a.md", text)
            with beam.Pipeline("FnApiRunner", PipelineOptions(list(output.flags))) as pipeline:
                paths = pipeline | ReadSections(source.url) | WriteSections(output.url, "avro")
                assert_that(
                    paths | beam.Map(lambda path: path.rpartition("/")[0]), equal_to([output.url])
                )
        assert list(records(output, "")) == split(source.url)
        assert len(output.names()) == 1
