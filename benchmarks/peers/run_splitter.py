"""What `split` does, with LangChain's splitter: FOLDER to JSON lines on stdout."""

import json
import pathlib
import sys

from langchain_text_splitters import MarkdownHeaderTextSplitter

splitter = MarkdownHeaderTextSplitter([("#" * n, f"h{n}") for n in range(1, 7)])
for path in pathlib.Path(sys.argv[1]).rglob("*.md"):
    for section in splitter.split_text(path.read_text("utf-8-sig")):
        print(json.dumps({"path": str(path), "content": section.page_content, **section.metadata}))
