"""`split_sections` against the peers' splitters, on texts in memory."""

from functools import partial

from langchain_text_splitters import MarkdownHeaderTextSplitter, RecursiveCharacterTextSplitter
from llama_index.core import Document
from llama_index.core.node_parser import MarkdownNodeParser
from tokenizers import Tokenizer

from beam_markdown import split_sections
from beam_markdown.parsing.anchors import slug
from beam_markdown.parsing.tokens import plain_counter, token_counter
from benchmarks import inputs
from benchmarks.measure import against, call, header, row, seconds, take_turns

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BY_HEADERS = MarkdownHeaderTextSplitter([("#" * n, f"h{n}") for n in range(1, 7)]).split_text


def over(split, items):
    def work():
        for item in items:
            split(item)

    def measure():
        # No round profits from the one before.
        slug.cache_clear()
        token_counter(MODEL).clear()
        return call(work)

    split(items[0])
    return measure


def langchain(size, measure):
    cutter = RecursiveCharacterTextSplitter(
        chunk_size=size, chunk_overlap=0, length_function=measure
    )
    return lambda text: cutter.split_documents(BY_HEADERS(text))


def with_places(text):
    """The peers give neither anchors nor lines, which we work out on first use."""
    return [(s.anchor, s.start_line, s.end_line) for s in split_sections(text)]


def main(scratch):
    kinds = {name: inputs.decoded(files) for name, files in inputs.sizes().items()}
    corpus = kinds["corpus"]
    header(
        "Input", "`split_sections`", "LangChain", "LlamaIndex", "ours, reading anchors and lines"
    )
    for name, texts in (kinds | inputs.unusual_texts(corpus)).items():
        documents = [Document(text=text) for text in texts]
        ours, *others = take_turns(
            1 if name == inputs.TENFOLD else 5 if len(texts) > 100 else 25,
            {
                "ours": over(split_sections, texts),
                "LangChain": over(BY_HEADERS, texts),
                "LlamaIndex": over(MarkdownNodeParser().get_nodes_from_node, documents),
                "places": over(with_places, texts),
            },
        ).values()
        row(name, seconds(ours), *(against(other, ours) for other in others))

    header("Cap, on the corpus", "`split_sections`", "LangChain, by headers then recursively")
    by_tokens = {"max_tokens": 256, "tokenizer": MODEL}
    costs = take_turns(
        2,
        {
            "1,000 characters": over(partial(split_sections, max_chars=1000), corpus),
            "256 tokens": over(partial(split_sections, **by_tokens), corpus),
            "256 tokens, `--search-text`": over(
                partial(split_sections, **by_tokens, search_text=True), corpus
            ),
            "characters": over(langchain(1000, len), corpus),
            "tokens": over(langchain(256, plain_counter(Tokenizer.from_pretrained(MODEL))), corpus),
        },
    )
    theirs = {unit: costs.pop(unit) for unit in ("characters", "tokens")}
    for name, ours in costs.items():
        row(
            name,
            seconds(ours),
            against(theirs["tokens" if "tokens" in name else "characters"], ours),
        )
