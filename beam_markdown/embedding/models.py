"""Find the model that `--embed` names."""

from beam_markdown.embedding.model import Model
from beam_markdown.errors import SettingsError, needs_extra
from beam_markdown.stores.location import Location

__all__ = ["Model", "load_model"]


def load_model(spec: str, output: Location | None = None) -> Model:
    """`spec` is a Hugging Face name, a folder, or `openai:NAME`.

    Only its answers tell an endpoint's dimensions. Give `output`, and the vectors that are stored
    there spare that request.
    """
    if not spec.removeprefix("openai:").strip():
        raise SettingsError("the model has no name. Give a Hugging Face name or openai:NAME.")
    if spec.startswith("openai:"):
        from beam_markdown.embedding.openai_model import OpenAiModel

        return OpenAiModel(spec, output)
    with needs_extra("embed", "a local embedding model"):
        from beam_markdown.embedding.onnx_model import OnnxModel

        return OnnxModel(spec)
