"""all-MiniLM-L6-v2 on ONNX Runtime, with 8-bit weights, which take under half the time.

Vectors are kept between runs, as they still take minutes to make.
"""

import sqlite3
import tempfile
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
CAP = 256


@cache
def _tokenizer():
    tokenizer = Tokenizer.from_pretrained(MODEL)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


@cache
def session():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    weights = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


def token_ids(text):
    return _tokenizer().encode(text).ids


def _vector(text):
    """One text a call needs no padding, and on one thread is as fast as a sorted batch."""
    *ids, last = token_ids(text)
    ids = numpy.array([[*ids[: CAP - 1], last]])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    mean = session().run(None, inputs)[0][0].mean(axis=0)
    return mean / numpy.linalg.norm(mean)


def embed(texts):
    store = sqlite3.connect(
        Path(tempfile.gettempdir(), "minilm-int8-vectors.db"), 60, isolation_level=None
    )
    store.execute("PRAGMA journal_mode = WAL")
    store.execute("PRAGMA synchronous = OFF")
    store.execute("CREATE TABLE IF NOT EXISTS vectors (digest PRIMARY KEY, vector)")
    vectors = []
    for text in texts:
        digest = sha256(str(token_ids(text)).encode()).digest()
        row = store.execute("SELECT vector FROM vectors WHERE digest = ?", [digest]).fetchone()
        if not row:
            row = [_vector(text).tobytes()]
            store.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [digest, *row])
        vectors.append(numpy.frombuffer(row[0], numpy.float32))
    store.close()
    return numpy.array(vectors)
