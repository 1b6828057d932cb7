"""The floor for embedding: a sorted ONNX loop over ready texts, which stores nothing.

Takes a JSON file of TEXTS, and the model's FOLDER. One batch a core is the fastest way we know.
"""

import json
import os
import pathlib
import sys
from concurrent.futures import ThreadPoolExecutor

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

texts, folder = map(pathlib.Path, sys.argv[1:3])
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(folder / "onnx/model.onnx", options)


def embed(batch):
    ids = np.array([row + [0] * (len(batch[0]) - len(row)) for row in batch])
    mask = (ids > 0).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
    sums = (session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


rows = [encoding.ids for encoding in tokenizer.encode_batch(json.loads(texts.read_text()))]
rows.sort(key=len, reverse=True)
batches, start = [], 0
while start < len(rows):
    batches.append(rows[start : (start := start + 512 // len(rows[start]))])
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    assert sum(map(len, pool.map(embed, batches))) == len(rows)
