"""Stand-ins for embedding models: one in this process, and an OpenAI-compatible endpoint."""

import base64
import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from zlib import crc32

import numpy as np

from beam_markdown.embedding.model import Model, ModelError, RefusedTextError
from tests.support.runs import sections

EXPORT = "Xenova/all-MiniLM-L6-v2"
KEY = "sk-stand-in-0123456789"


def vector_of(text, dimensions=16):
    """A bag of words: texts that share words lie close together, and no two texts are equal."""
    vector = np.zeros(dimensions, "<f4")
    for word in re.findall(r"\w+", text.lower()):
        vector[crc32(word.encode()) % dimensions] += 1
    vector[-1] += crc32(text.encode()) / 2**36
    return (vector / np.linalg.norm(vector)).tobytes()


def search_texts(output):
    return {document["search_text"] for document in sections(output).values()} - {""}


def vector_in(document):
    """PostgreSQL gives it as text."""
    values = document["embedding"]
    return np.array(json.loads(values) if isinstance(values, str) else values, "<f4")


def assert_index_has_vectors(target, output):
    found = {key: vector_in(document).tobytes() for key, document in target.documents().items()}
    assert found == {key: vector_of(d["search_text"]) for key, d in sections(output).items()}


class CountingModel(Model):
    """It refuses texts with the word "poison", and is down once it has embedded `lasts` texts."""

    dimensions = 16

    def __init__(self, name="counting", lasts=None):
        self.name, self.lasts, self.texts = name, lasts, []

    def implied_settings(self):
        return {"max_chars": 2000}

    def count_tokens(self, texts):
        return sum(len(text.split()) for text in texts)

    def batches(self, texts, most):
        return [list(texts[at : at + most]) for at in range(0, len(texts), most)]

    def embed_documents(self, texts):
        if self.lasts is not None and len(self.texts) >= self.lasts:
            raise ModelError("the model is down")
        if any("poison" in text for text in texts):
            raise RefusedTextError("it is poison")
        self.texts += texts
        return [vector_of(text) for text in texts]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(self.path, self.headers, request)
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Endpoint(ThreadingHTTPServer):
    """`texts` are those paid for. `faults` are the next answers, and `on_request` sees each."""

    def __init__(self, dimensions):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.dimensions, self.sends_floats = dimensions, False
        self.texts, self.requests, self.faults = [], [], []
        self.on_request = lambda texts: None
        self.refuses = lambda text: "poison" in text

    def answer(self, path, headers, request):
        texts = request["input"]
        self.requests.append((path, headers, request))
        if self.faults:
            return self.faults.pop(0)
        if any(not text or self.refuses(text) for text in texts):
            return 400, {"error": {"message": "this input is too long"}}
        self.texts += texts
        self.on_request(texts)
        rows = [{"index": at, "embedding": self._encoded(text)} for at, text in enumerate(texts)]
        return 200, {"data": rows[::-1], "model": request["model"]}

    def take(self):
        """The texts since the last call, less the one letter that asks for the dimensions."""
        texts, self.texts = self.texts, []
        return [text for text in texts if text != "a"]

    def _encoded(self, text):
        vector = vector_of(text, self.dimensions)
        if self.sends_floats:
            return np.frombuffer(vector, "<f4").tolist()
        return base64.b64encode(vector).decode()

    def handle_error(self, *_):
        pass  # a client was killed


@contextmanager
def openai_endpoint(dimensions=16):
    """Serves on loopback, and points the environment at it."""
    with Endpoint(dimensions) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.01,), daemon=True).start()
        environment = {"OPENAI_BASE_URL": f"{endpoint.url}/v1", "OPENAI_API_KEY": KEY}
        try:
            with mock.patch.dict(os.environ, environment):
                yield endpoint
        finally:
            endpoint.shutdown()
