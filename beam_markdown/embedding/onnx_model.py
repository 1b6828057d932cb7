"""A sentence-transformers model, run in this process by ONNX Runtime."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from beam_markdown.embedding.model import Model, ModelError
from beam_markdown.embedding.model_files import find_model
from beam_markdown.parsing.tokens import token_counter

# Small batches stay in the processor's cache, and texts of one length need no padding.
_BATCH_TOKENS = 512
_MOST_THREADS = 16
_LOADING = threading.Lock()


class OnnxModel(Model):
    def __init__(self, spec: str) -> None:
        for library in ("onnxruntime", "tokenizers", "huggingface_hub"):
            if not find_spec(library):
                raise ImportError(f"No module named {library!r}")
        files = find_model(spec)
        # No path is kept: a worker on another machine finds the files for itself.
        self.name, self._origin, self._recipe = files.name, files.origin, files.recipe

    @property
    def dimensions(self) -> int:
        return self._recipe.dimensions

    @property
    def concurrency(self) -> int:
        """A batch for each core is faster than all cores on one batch."""
        return min(_cores(), _MOST_THREADS)

    def implied_settings(self) -> dict[str, Any]:
        room = self._recipe.max_tokens
        if prefix := self._recipe.document_prefix:
            count = token_counter(self._origin)
            room -= count(prefix) - count("")
        return {"max_tokens": room, "tokenizer": self._origin}

    def count_tokens(self, texts: Sequence[str]) -> int:
        return sum(map(len, self._encode(self._recipe.document_prefix, texts)))

    def batches(self, texts: Sequence[str], most: int) -> list[list[str]]:
        count, recipe = token_counter(str(find_model(self.name).tokenizer)), self._recipe
        lengths = (min(count(recipe.document_prefix + text), recipe.max_tokens) for text in texts)
        batches: list[list[str]] = []
        room = 0
        for length, text in sorted(zip(lengths, texts, strict=True), reverse=True):
            if not room:
                room = min(most, _BATCH_TOKENS // max(length, 1)) or 1
                batches.append([])
            batches[-1].append(text)
            room -= 1
        return batches

    def embed_documents(self, texts: Sequence[str]) -> list[bytes]:
        return self._embed(self._recipe.document_prefix, texts)

    def embed_question(self, question: str) -> bytes:
        return self._embed(self._recipe.question_prefix, [question])[0]

    def _encode(self, prefix: str, texts: Sequence[str]) -> list[Any]:
        with _LOADING:
            tokenizer = _tokenizer(self.name)
        prefixed = (prefix + text for text in texts)
        return [tokenizer.encode(t.lower() if self._recipe.lowers_case else t) for t in prefixed]

    def _embed(self, prefix: str, texts: Sequence[str]) -> list[bytes]:
        encodings = self._encode(prefix, texts)
        ids = np.zeros((len(texts), max(map(len, encodings))), np.int64)
        mask = np.zeros_like(ids)
        for row, encoding in enumerate(encodings):
            ids[row, : len(encoding)] = encoding.ids
            mask[row, : len(encoding)] = 1
        known = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
            "position_ids": (mask.cumsum(axis=1) - 1),
        }
        try:
            with _LOADING:
                session = _session(self.name)
            inputs = {each.name: known.get(each.name) for each in session.get_inputs()}
            states = session.run([session.get_outputs()[0].name], inputs)[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"ONNX Runtime cannot run {self._origin}: {error}") from error
        if states.shape != (*ids.shape, self.dimensions):
            raise ModelError(f"the first output of {self._origin} is not a vector for each token.")
        return [self._pool(states[row, : len(each)]) for row, each in enumerate(encodings)]

    def _pool(self, states: Any) -> bytes:
        match self._recipe.pooling:
            case "mean":
                vector = states.mean(axis=0)
            case "max":
                vector = states.max(axis=0)
            case pooling:
                vector = states[0 if pooling == "cls" else -1]
        if self._recipe.normalizes:
            vector = vector / max(np.linalg.norm(vector), 1e-12)
        return bytes(vector.astype("<f4").tobytes())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@lru_cache(maxsize=2)
def _tokenizer(name: str) -> Any:
    import tokenizers

    files = find_model(name)
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(files.tokenizer))
    if truncation := getattr(tokenizers, "Truncation", None):  # tokenizers 1.x
        tokenizer.padding, tokenizer.truncation = None, truncation(files.recipe.max_tokens)
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.enable_truncation(files.recipe.max_tokens)
    return tokenizer


@lru_cache(maxsize=2)
def _session(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = max(1, _cores() - _MOST_THREADS + 1)
    weights = str(find_model(name).weights)
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
