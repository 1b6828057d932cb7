"""A model behind an OpenAI-compatible endpoint: OpenAI, Azure OpenAI, Ollama or vLLM."""

import os
import re
import time
from base64 import b64decode
from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from beam_markdown.embedding.model import Model, ModelError, RefusedTextError
from beam_markdown.embedding.vectors import VectorStore
from beam_markdown.errors import needs_extra, printable
from beam_markdown.indexing.progress import PROGRESS
from beam_markdown.stores.location import Location

# OpenAI takes 8,192 tokens a text, and 2,048 texts or 300,000 tokens a request. A token has at
# least one byte and a character at most four, so these hold for any script.
_MAX_CHARS = 2000
_BATCH_TEXTS = 128
_BATCH_BYTES = 100_000
_BYTES_PER_TOKEN = 4
_RETRIES = 3
_TIMEOUT_SECONDS = 120
_FIRST_PAUSE_SECONDS = 1.0
_RATE_LIMIT_SECONDS = 900
_PROBE = "a"
_REFUSALS = (400, 413, 422)
_OPENAI_DIMENSIONS = {
    "text-embedding-3-small": 1536,
    "text-embedding-3-large": 3072,
    "text-embedding-ada-002": 1536,
}
_KEYS = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
_ENDPOINTS = ("OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT")
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?\S*=\S*")


class OpenAiModel(Model):
    """The endpoint and the key are read from the environment of each process, and never kept."""

    def __init__(self, spec: str) -> None:
        with needs_extra("openai", spec):
            if not find_spec("openai"):
                raise ImportError("No module named 'openai'")
        self.name = spec
        self._model = spec.removeprefix("openai:")
        self._has_answered = False

    @cached_property
    def dimensions(self) -> int:
        if self._model in _OPENAI_DIMENSIONS and not any(map(os.environ.get, _ENDPOINTS)):
            return _OPENAI_DIMENSIONS[self._model]
        return len(self._probe()) // 4

    def dimensions_in(self, output: Location) -> int:
        return VectorStore(output, self.name).dimensions() or self.dimensions

    @property
    def concurrency(self) -> int:
        return 4

    def implied_settings(self) -> dict[str, Any]:
        return {"max_chars": _MAX_CHARS}

    def count_tokens(self, texts: Sequence[str]) -> int:
        return sum(-(-len(text.encode()) // _BYTES_PER_TOKEN) for text in texts)

    def batches(self, texts: Sequence[str], most: int) -> list[list[str]]:
        batches: list[list[str]] = []
        room = 0
        for text in texts:
            size = len(text.encode())
            if not batches or size > room or len(batches[-1]) == min(most, _BATCH_TEXTS):
                batches.append([])
                room = _BATCH_BYTES
            batches[-1].append(text)
            room -= size
        return batches

    def embed_documents(self, texts: Sequence[str]) -> list[bytes]:
        try:
            return self._request(texts)
        except RefusedTextError:
            if not self._has_answered:
                self._probe()  # some endpoints answer a wrong model's name with the same status
            raise

    def _probe(self) -> bytes:
        try:
            return self._request([_PROBE])[0]
        except RefusedTextError as error:
            raise ModelError(f"{self.name} refuses every text: {error}") from None

    def _request(self, texts: Sequence[str]) -> list[bytes]:
        import openai

        pause, deadline = _FIRST_PAUSE_SECONDS, time.monotonic() + _RATE_LIMIT_SECONDS
        has_failed = False
        while True:
            try:
                client = _client(*map(os.environ.get, (*_ENDPOINTS, *_KEYS)))
                response = client.embeddings.with_raw_response.create(
                    model=self._model, input=list(texts), encoding_format="base64"
                )
                return self._vectors(response, len(texts))
            except openai.OpenAIError as error:
                status, cause = getattr(error, "status_code", None), _without_secrets(str(error))
                if status in _REFUSALS:
                    raise RefusedTextError(cause) from None
                is_limited = status == 429 and getattr(error, "code", "") != "insufficient_quota"
                # A passing fault may have come when a rate limit had used up the client's retries.
                may_pass = isinstance(error, openai.APIConnectionError) or (status or 0) >= 500
                has_failed_before, has_failed = has_failed, may_pass
                is_hopeless = not is_limited and (has_failed_before or not may_pass)
                if is_hopeless or time.monotonic() > deadline:
                    raise ModelError(f"{self.name} failed: {cause}") from None
            # The client has already waited as long as the endpoint asked, a few times.
            PROGRESS.info(line := f"Waiting for {self.name}", extra={"line": line})
            time.sleep(pause)
            pause = min(2 * pause, 60)

    def _vectors(self, response: Any, count: int) -> list[bytes]:
        try:
            found = {
                row["index"]: row["embedding"] for row in response.http_response.json()["data"]
            }
            vectors = [
                # Some servers ignore the encoding that is asked for.
                b64decode(value) if isinstance(value, str) else np.array(value, "<f4").tobytes()
                for value in map(found.__getitem__, range(count))
            ]
        except (ValueError, LookupError, TypeError):
            raise ModelError(
                f"{self.name} did not answer with a vector for each text. Check OPENAI_BASE_URL."
            ) from None
        self._has_answered = True
        return vectors


@lru_cache(maxsize=1)
def _client(base_url: str | None, azure_endpoint: str | None, key: str | None, *_: Any) -> Any:
    import openai

    options: dict[str, Any] = {"max_retries": _RETRIES, "timeout": _TIMEOUT_SECONDS}
    if azure_endpoint and not base_url:
        version = os.environ.get("OPENAI_API_VERSION", "2024-10-21")
        return openai.AzureOpenAI(api_version=version, **options)
    # The client insists on a key, though a server of one's own may need none.
    return openai.OpenAI(api_key=key or ("none" if base_url else None), **options)


def _without_secrets(message: str) -> str:
    """An endpoint may quote the key that it was sent."""
    for key in filter(None, map(os.environ.get, _KEYS)):
        message = message.replace(key.strip(), "***")
    return printable(_URL_SECRETS.sub("", message)[:300])
