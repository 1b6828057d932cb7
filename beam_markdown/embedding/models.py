"""Find the model that `--embed` names."""

from beam_markdown.embedding.model import Model
from beam_markdown.errors import SettingsError, needs_extra

__all__ = ["Model", "load_model"]


def load_model(spec: str) -> Model:
    """`spec` is a Hugging Face name, a folder, or `openai:NAME`."""
    if not spec.removeprefix("openai:").strip():
        raise SettingsError("the model has no name. Give a Hugging Face name or openai:NAME.")
    if spec.startswith("openai:"):
        from beam_markdown.embedding.openai_model import OpenAiModel

        return OpenAiModel(spec)
    with needs_extra("embed", "a local embedding model"):
        from beam_markdown.embedding.onnx_model import OnnxModel

        return OnnxModel(spec)
