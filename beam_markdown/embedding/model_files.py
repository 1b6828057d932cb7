"""Find a local model's files, and read its sentence-transformers configuration."""

import json
import os
import re
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from beam_markdown.errors import SettingsError
from beam_markdown.indexing.progress import PROGRESS
from beam_markdown.output.folder import checksum

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_CONFIGURATION = [
    *("config.json", "modules.json", "sentence_bert_config.json", "*Pooling/config.json"),
    *("config_sentence_transformers.json", "tokenizer.json", "tokenizer_config.json"),
]
_POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
_NO_LIMIT = 10**6  # transformers writes a huge number for "unknown"
_WITH_CHECKSUM = re.compile(r"(.+)#[0-9a-f]{8}", re.DOTALL).fullmatch


class Recipe(Struct, frozen=True):
    """How a text becomes a vector, apart from the tokenizer and the weights."""

    dimensions: int
    max_tokens: int
    pooling: str
    normalizes: bool
    lowers_case: bool
    document_prefix: str
    question_prefix: str


class ModelFiles(Struct, frozen=True):
    """`origin` is the Hugging Face name, or the absolute path of the folder."""

    name: str
    origin: str
    weights: Path
    tokenizer: Path
    recipe: Recipe


def find_model(spec: str) -> ModelFiles:
    """The name ends in a checksum, so that new weights never pass for the old ones."""
    named = _WITH_CHECKSUM(spec)
    origin = os.path.expanduser(named[1] if named else spec)
    try:
        if os.path.isdir(origin):
            files = _read(os.path.abspath(origin), Path(origin).absolute())
        else:
            files = _on_the_hub(origin)
        check = crc32(repr(files.recipe).encode())
        for path in (files.tokenizer, *sorted(files.weights.parent.glob("model.onnx*"))):
            check = crc32(_checksum(path, path.stat().st_ctime_ns).to_bytes(4), check)
    except SettingsError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise SettingsError(
            f"cannot load the model {origin!r}: {type(error).__name__}: {cause.rstrip('.')}. "
            "Give a Hugging Face name, a model's folder, or openai:NAME."
        ) from None
    name = f"{files.origin}#{check:08x}"
    if named and name != spec:
        raise SettingsError(f"the model {origin} has changed since its vectors were made.")
    return replace(files, name=name)


@lru_cache(maxsize=16)
def _checksum(path: Path, _version: int) -> int:
    with path.open("rb") as file:
        return checksum(file)


@lru_cache(maxsize=8)
def _on_the_hub(name: str) -> ModelFiles:
    """A model that is already downloaded needs no network."""
    from huggingface_hub import try_to_load_from_cache

    for weights in _WEIGHTS:
        if isinstance(path := try_to_load_from_cache(name, weights), str):
            try:
                return _read(name, Path(path.removesuffix(weights)), cached_only=True)
            except (OSError, SettingsError):
                break  # the download was cut short
    PROGRESS.info(line := f"Downloading {name}", extra={"line": line})
    _download(name, _CONFIGURATION)  # first, so that having the weights means having it all
    everything = [*_CONFIGURATION, *_WEIGHTS, *(f"{each}_data" for each in _WEIGHTS)]
    files = _read(name, _download(name, everything))
    PROGRESS.info("downloaded %s", name, extra={"line": "Working"})
    return files


def _download(name: str, patterns: list[str], cached_only: bool = False) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        """The bars would be written into logs, and over the command's own line of progress."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

    return Path(
        snapshot_download(
            name, allow_patterns=patterns, local_files_only=cached_only, tqdm_class=Silent
        )
    )


def _read(origin: str, folder: Path, cached_only: bool = False) -> ModelFiles:
    weights = next((folder / name for name in _WEIGHTS if (folder / name).exists()), None)
    if not weights:
        raise SettingsError(
            f"the model {origin} has no onnx/model.onnx. Name an ONNX export of it, as "
            "Xenova/all-MiniLM-L6-v2 is of sentence-transformers/all-MiniLM-L6-v2."
        )
    (folder / "tokenizer.json").stat()
    configured = folder
    if not (folder / "modules.json").exists():
        # An export often leaves the pooling behind, but it names the model that it was made from.
        original = _json(folder, "config.json").get("_name_or_path", "")
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+", original):
            configured = _download(original, _CONFIGURATION, cached_only)
    return ModelFiles(
        origin, origin, weights, folder / "tokenizer.json", _recipe(origin, configured)
    )


def _json(folder: Path, name: str) -> Any:
    path = folder / name
    return json.loads(path.read_bytes()) if path.exists() else {}


def _recipe(origin: str, folder: Path) -> Recipe:
    def refusal(finding: str) -> SettingsError:
        return SettingsError(
            f"the model {origin} {finding}. Choose another, or serve it and use openai:NAME."
        )

    read = partial(_json, folder)
    modules = read("modules.json")
    steps = [module["type"].rpartition(".")[2] for module in modules]
    if not steps:
        raise refusal("has no modules.json, so its pooling is unknown")
    if steps not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        raise refusal(f"has the steps {', '.join(steps)}, which are not all supported")
    pooling = json.loads((folder / modules[1]["path"] / "config.json").read_bytes())
    modes = pooling.get("pooling_mode") or [
        _POOLINGS.get(mode, mode)
        for name, is_on in pooling.items()
        if is_on and (mode := name.removeprefix("pooling_mode_")) != name
    ]
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in ("mean", "cls", "max", "lasttoken"):
        raise refusal(f"pools by {mode or 'nothing'}, which is not supported")

    general, transformer = (
        read("config_sentence_transformers.json"),
        read("sentence_bert_config.json"),
    )
    prompts = general.get("prompts") or {}
    default = prompts.get(general.get("default_prompt_name"), "")
    document = next(
        (prompts[n] for n in ("document", "passage", "corpus") if prompts.get(n)), default
    )
    question = prompts.get("query") or default
    if (document or question) and not pooling.get("include_prompt", True):
        raise refusal("leaves its prompt out of the pooling, which is not supported")
    limit = transformer.get("max_seq_length") or min(
        read("tokenizer_config.json").get("model_max_length") or _NO_LIMIT,
        read("config.json").get("max_position_embeddings") or _NO_LIMIT,
    )
    if limit >= _NO_LIMIT:
        raise refusal("does not state how many tokens it takes")
    return Recipe(
        dimensions=pooling.get("embedding_dimension") or pooling["word_embedding_dimension"],
        max_tokens=limit,
        pooling=mode,
        normalizes="Normalize" in steps,
        lowers_case=bool(transformer.get("do_lower_case")),
        document_prefix=document,
        question_prefix=question,
    )
