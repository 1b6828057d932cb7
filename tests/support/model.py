"""The small real model. .ci/install downloads it."""

from functools import lru_cache

from transformers import AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_TOKENIZER = AutoTokenizer.from_pretrained(MODEL)


@lru_cache(maxsize=1000)
def count_tokens(text):
    return len(_TOKENIZER(text, verbose=False)["input_ids"])
