"""An index in memory, with as much or as little help for a delivery as real ones give."""

import copy
import itertools

from beam_markdown import Field, IndexState, OvertakenError, Rejection, Target, TargetError
from beam_markdown.targets.target import updated_marks

_revisions = itertools.count()


class MemoryIndex:
    """It `fences` like PostgreSQL or not, and its `state` has a revision, only a count, or none."""

    def __init__(self, fences=True, state="revision", keeps_marks=True):
        self.fences, self.state, self.keeps_marks = fences and keeps_marks, state, keeps_marks
        self.drop()

    def drop(self):
        self.fields, self.rows, self.marks = None, {}, {}

    def clear(self):
        self.rows = {}

    def documents(self):
        return {key: document for key, (_, document) in self.rows.items()}

    def snapshot(self):
        return copy.deepcopy((self.fields, self.rows, self.marks))

    def restore(self, snapshot):
        self.fields, self.rows, self.marks = copy.deepcopy(snapshot)

    def column_names(self):
        return {field.name for field in self.fields}

    def connect(self):
        return MemoryTarget(self)


class MemoryTarget(Target):
    name = "memory"
    max_items = 3

    def __init__(self, index):
        self._index = index
        self.fences_writes = index.fences
        self.lag_seconds = 1e-9 if index.state == "count" else 0

    def columns(self, key):
        return self._index.fields

    def create(self, schema, vector, definition):
        if self._index.fields:
            raise TargetError("it exists")
        fields = [Field(f.name, "json" if f.fields else f.type) for f in schema.fields]
        self._index.fields = fields + [Field("embedding", "double", repeated=True)] * bool(vector)

    def send(self, batch):
        index, rejections = self._index, []
        if not index.fields:
            raise TargetError("there is no index")
        if index.fences and self.lease not in index.marks:
            raise OvertakenError
        for item, _ in batch:
            if item.operation == "delete":
                index.rows.pop(item.key, None)
            elif item.operation == "merge" and item.key not in index.rows:
                rejections.append(Rejection(item.key, "absent", "absent"))
            else:
                old = index.rows[item.key][1] if item.operation == "merge" else {}
                new = {k: v for k, v in (old | item.document).items() if v is not None}
                index.rows[item.key] = next(_revisions), new
        return rejections

    def scan(self, columns):
        return list(self._index.documents().items())

    def state(self, path_field, prefix):
        rows = list(self._index.rows.values())
        if self._index.state == "count":
            return IndexState(len(rows), "")
        rows = [n for n, row in rows if not path_field or row[path_field].startswith(prefix)]
        return IndexState(len(rows), str(sum(rows))) if self._index.state else None

    def read_marks(self):
        return self._index.marks

    def update_marks(self, marks):
        if self._index.keeps_marks:
            self._index.marks = updated_marks(self._index.marks, marks)
        return self._index.keeps_marks
