"""The real model on ONNX Runtime, against sentence-transformers."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from beam_markdown.embedding.model_files import find_model
from beam_markdown.embedding.models import load_model
from beam_markdown.errors import SettingsError
from tests.support.embedding import EXPORT, search_texts
from tests.support.runs import PROJECT, run
from tests.support.sites import pages, site

pytestmark = pytest.mark.full

ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["tea", "Keep LEAVES in a tin.", "緑茶の淹れ方 🍵", "naïve café\r\n\ttabs", "long " * 400]
POOLING = "1_Pooling/config.json"
GENERAL = "config_sentence_transformers.json"


def matrix(vectors):
    return np.array([np.frombuffer(vector, "<f4") for vector in vectors])


def embedded(model, texts):
    batches = model.batches(texts, 64)
    found = {t: v for b in batches for t, v in zip(b, model.embed_documents(b), strict=True)}
    return matrix(map(found.get, texts))


@pytest.fixture
def folder(tmp_path):
    """The original and its export in one folder, which both libraries can load."""
    from huggingface_hub import try_to_load_from_cache

    original = try_to_load_from_cache(ORIGINAL, "modules.json").removesuffix("modules.json")
    copy = shutil.copytree(original, tmp_path / "model")
    (copy / "model.onnx").symlink_to(find_model(EXPORT).weights)
    return copy


def change(folder, name, edit):
    old = json.loads((folder / name).read_text())
    (folder / name).write_text(json.dumps(edit(old) if callable(edit) else old | edit))


def test_the_vectors_equal_those_of_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    texts = TEXTS + [text[:900] for text in list(pages(site("vitepress")).values())[::20]]
    theirs = SentenceTransformer(ORIGINAL).encode(texts)
    assert np.abs(embedded(load_model(EXPORT), texts) - theirs).max() < 1e-5


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        (POOLING, {"pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True}),
        (POOLING, {"pooling_mode_mean_tokens": False, "pooling_mode_max_tokens": True}),
        (POOLING, {"pooling_mode_mean_tokens": False, "pooling_mode_lasttoken": True}),
        (GENERAL, {"prompts": {"query": "query: ", "document": "passage: "}}),
        ("sentence_bert_config.json", {"max_seq_length": 8}),
        ("modules.json", lambda modules: modules[:2]),
    ],
)
def test_the_models_own_configuration_is_followed(folder, name, edit):
    from sentence_transformers import SentenceTransformer

    unchanged = embedded(load_model(str(folder)), TEXTS)
    change(folder, name, edit)
    ours, theirs = load_model(str(folder)), SentenceTransformer(str(folder))
    documents = embedded(ours, TEXTS)
    assert np.abs(documents - unchanged).max() > 0.01
    assert np.abs(documents - theirs.encode_document(TEXTS)).max() < 1e-4
    assert np.abs(matrix([ours.embed_question("tea")]) - theirs.encode_query(["tea"])).max() < 1e-4


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        (POOLING, {"pooling_mode_max_tokens": True}, "pools by mean and max"),
        ("modules.json", lambda modules: [*modules, {"type": "models.Dense"}], "Normalize, Dense"),
        ("modules.json", None, "its pooling is unknown"),
        ("model.onnx", None, "has no onnx/model.onnx"),
        ("tokenizer.json", None, "tokenizer.json"),
        (POOLING, lambda _: [], "cannot load the model"),
    ],
)
def test_what_is_unknown_is_refused(folder, name, edit, message):
    change(folder, "config.json", {"_name_or_path": ""})
    if edit:
        change(folder, name, edit)
    else:
        (folder / name).unlink()
    with pytest.raises(SettingsError, match=message):
        load_model(str(folder))


def test_a_changed_model_is_another_model(folder):
    model = load_model(str(folder))
    assert pickle.loads(pickle.dumps(model)).name == load_model(model.name).name == model.name
    change(folder, "sentence_bert_config.json", {"max_seq_length": 100})
    assert load_model(str(folder)).name != model.name
    with pytest.raises(SettingsError, match="has changed since its vectors were made"):
        load_model(model.name)


def test_no_text_is_longer_than_the_model_reads(source, output, folder):
    from tokenizers import Tokenizer

    change(folder, GENERAL, {"prompts": {"document": "this is a passage: "}})
    change(folder, "sentence_bert_config.json", {"max_seq_length": 32})
    source.fill({"a.md": " ".join(map(str, range(200)))})
    estimate = run(source, output, f"--embed={folder}", "--dry-run").summary["would_embed"]
    run(source, output, f"--embed={folder}")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    sizes = [len(tokenizer.encode(f"this is a passage: {text}")) for text in search_texts(output)]
    assert max(sizes) == 32
    assert estimate == {"texts": len(sizes), "tokens": sum(sizes)}


def test_two_commands_answer_by_meaning_without_torch(output, tmp_path):
    def printed(*arguments):
        code = (
            "import sys; sys.modules['torch'] = None; "
            "from beam_markdown.cli.main import main; sys.exit(main())"
        )
        command = [sys.executable, "-c", code, *arguments, f"--target=sqlite:///{tmp_path}/docs.db"]
        result = subprocess.run(command, capture_output=True, text=True, cwd=PROJECT)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    link = "--link=https://example.com/{page}/#{anchor}"
    assert "8 texts embedded" in printed("run", "sample", output.url, f"--embed={EXPORT}", link)
    # None of its words is in the sample.
    best = printed("search", "sealed jar protects against odours", "--limit=1")
    assert "https://example.com/storage/#containers" in best
