"""The values that options can take. It imports little, so that `--help` starts at once."""

from typing import Literal

Anchors = Literal["github", "mkdocs", "vitepress"]
DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]
Format = Literal["jsonl", "avro"]
HeaderDepth = Literal["h1", "h2", "h3", "h4", "h5", "h6"]
Keys = Literal["stable", "position"]
OnDuplicateKey = Literal["fail", "last"]
ParsingMode = Literal["markdown", "json", "jsonArray", "jsonLines", "delimitedText"]
Submode = Literal["oneToMany", "oneToOne"]
