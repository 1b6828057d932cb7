"""A search index of one's own, in one file: here, a folder with a JSON file for each document.

python pipelines/folder_target.py SOURCE OUTPUT FOLDER
"""

import hashlib
import json
import sys
from pathlib import Path

import apache_beam as beam
import msgspec
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import Field, IndexMarkdown, Rejection, SyncTarget, Target


class FolderTarget(Target):
    def __init__(self, folder):
        self._folder = Path(folder).absolute()

    @property
    def name(self):
        return f"the folder {self._folder}"

    def columns(self, key):
        self._key = key
        if not (self._folder / "fields.json").exists():
            return None
        return msgspec.json.decode((self._folder / "fields.json").read_bytes(), type=list[Field])

    def create(self, schema, vector, definition):
        fields = [
            *schema.fields,
            *([Field(vector.field, "double", repeated=True)] if vector else []),
        ]
        (self._folder / "documents").mkdir(parents=True, exist_ok=True)
        (self._folder / "fields.json").write_bytes(msgspec.json.encode(fields))

    def send(self, batch):
        rejections = []
        for item, encoded in batch:
            path = self._folder / "documents" / hashlib.sha256(item.key.encode()).hexdigest()
            if item.operation == "delete":
                path.unlink(missing_ok=True)
            elif item.operation == "replace":
                self._write(path, encoded)
            elif path.exists():
                self._write(
                    path, msgspec.json.encode(json.loads(path.read_bytes()) | item.document)
                )
            else:
                rejections.append(Rejection(item.key, "there is no such document", "absent"))
        return rejections

    def _write(self, path, data):
        draft = self._folder / f"{path.name}.draft"  # so that no reader meets half a document
        draft.write_bytes(data)
        draft.replace(path)

    def scan(self, columns):
        for path in (self._folder / "documents").iterdir():
            document = json.loads(path.read_bytes())
            yield document[self._key], document


if __name__ == "__main__":
    source, output, folder, *flags = sys.argv[1:]
    with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
        indexed = pipeline | IndexMarkdown(source, output, read_changes=False)
        indexed.summary | SyncTarget(output, FolderTarget(folder)) | beam.Map(print)
