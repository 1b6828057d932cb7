"""How well each splitter's pieces are found: one model, one cap, the same questions."""

import numpy
from langchain_text_splitters import MarkdownHeaderTextSplitter, RecursiveCharacterTextSplitter
from llama_index.core import Document
from llama_index.core.node_parser import MarkdownNodeParser, SentenceSplitter
from llama_index.core.node_parser.text.utils import split_by_sentence_tokenizer_internal
from llama_index.core.schema import MetadataMode
from nltk.tokenize import PunktSentenceTokenizer

from beam_markdown import split_sections
from benchmarks import questions
from benchmarks.measure import IS_TRIAL, header, row
from benchmarks.vectors import CAP, MODEL, embed, token_ids

_SENTENCES = PunktSentenceTokenizer()
TOP = 10
SETS = {
    "AWS": questions.aws,
    "mkdocs-material links": lambda: questions.links("mkdocs-material"),
    "vitepress links": lambda: questions.links("vitepress/en"),
    "redux-toolkit links, not tuned on": lambda: questions.links("redux-toolkit"),
}


def ours(name, text):
    options = {"max_tokens": CAP, "tokenizer": MODEL, "search_text": True, "file_name": name}
    return [piece.search_text for piece in split_sections(text, **options)]


def langchain(_, text):
    levels = [("#" * n, f"h{n}") for n in range(1, 7)]
    sections = MarkdownHeaderTextSplitter(levels, strip_headers=False).split_text(text)
    cutter = RecursiveCharacterTextSplitter(
        chunk_size=CAP - 2, chunk_overlap=0, length_function=lambda text: len(token_ids(text)) - 2
    )
    return [piece.page_content for piece in cutter.split_documents(sections)]


def llamaindex(name, text):
    """With the file's path and the header path, which it embeds by default."""
    sections = MarkdownNodeParser()([Document(text=text, metadata={"file_path": name})])
    cutter = SentenceSplitter(
        chunk_size=CAP - 2,
        chunk_overlap=0,
        tokenizer=lambda text: token_ids(text)[1:-1],
        # Its default, made here because it would also load NLTK's stop words, which it never uses.
        chunking_tokenizer_fn=lambda text: split_by_sentence_tokenizer_internal(text, _SENTENCES),
    )
    return [piece.get_content(MetadataMode.EMBED) for piece in cutter(sections)]


def reciprocal_ranks(split, files, asked):
    """Of the right file among the top pieces, for each question; and the tokens embedded."""
    pieces = [(name, piece) for name, text in files.items() for piece in split(name, text) if piece]
    names, texts = zip(*pieces, strict=True)
    ranks = []
    similarities = embed([question.text for question in asked]) @ embed(texts).T
    for question, similarity in zip(asked, similarities, strict=True):
        best = (names[at] for at in numpy.argsort(-similarity, kind="stable"))
        top = [name for name in best if name != question.asked_in][:TOP]
        ranks.append(1 / (top.index(question.answer) + 1) if question.answer in top else 0)
    return numpy.array(ranks), sum(len(token_ids(text)) for text in texts)


def main(scratch):
    header(
        "Questions",
        "`--search-text`: rank (tokens)",
        "LangChain",
        "LlamaIndex",
        "Rank against the better peer, with its standard error",
        "Tokens against LlamaIndex",
    )
    for name, load in SETS.items():
        files, asked = load()
        if IS_TRIAL:
            asked = [min(asked, key=lambda question: len(files[question.answer]))]
            files = {asked[0].answer: files[asked[0].answer]}
        results = [reciprocal_ranks(split, files, asked) for split in (ours, langchain, llamaindex)]
        (own, tokens), *peers = results
        better = max((ranks for ranks, _ in peers), key=numpy.mean)
        error = (own - better).std() / len(asked) ** 0.5
        row(
            f"{name} ({len(asked)})",
            *(f"{ranks.mean():.3f} ({count:,})" for ranks, count in results),
            f"{own.mean() / better.mean() - 1:+.0%} ± {error / better.mean():.0%}",
            f"{tokens / peers[1][1] - 1:+.0%}",
        )
