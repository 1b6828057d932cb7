"""Folders and texts to time."""

import random
import re
from zlib import crc32

from benchmarks.measure import IS_TRIAL
from tests.support.corpus import corpus

TENFOLD = "ten times the corpus"


def corpus_files(date="before"):
    folder = corpus(date)
    paths = sorted(folder.rglob("*.md"))
    if IS_TRIAL:  # by name, so that both dates keep the same files
        paths = [path for path in paths if crc32(path.name.encode()) % 100 == 0]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def sample(files, count):
    return {name: files[name] for name in random.Random(0).sample(list(files), count)}


def sizes():
    """One file of about 10 KB, 100 files, the corpus, and ten times the corpus."""
    files = corpus_files()
    one = next(name for name in files if 10_000 < len(files[name]) < 11_000 or IS_TRIAL)
    return {
        "1 file": {one: files[one]},
        "100 files": sample(files, 100),
        "corpus": files,
        TENFOLD: copies(files, 10),
    }


def decoded(files):
    return [data.decode("utf-8-sig") for data in files.values()]


def move_to(folder, old, new):
    """Write only what differs, as `git pull` would."""
    for name in old.keys() - new.keys():
        (folder / name).unlink()
    write(folder, {name: data for name, data in new.items() if old.get(name) != data})


def copies(files, count):
    """Each copy's text differs, because LlamaIndex skips duplicates."""
    return {
        f"{n}/{name}": data + b"\ncopy %d\n" % n
        for n in range(count)
        for name, data in files.items()
    }


def unusual_texts(texts):
    """Kinds of Markdown that the corpus has little of, made from its longer files."""
    texts = [text for text in texts if len(text) > 3000][::4]

    def underlined(match):
        return f"{match[2]}\n{'=-'[len(match[1]) > 1] * 12}"

    def in_html(match):
        cells = f"  <tr>\n    <td>{match[1]}</td>\n    <td><b>note</b></td>\n  </tr>"
        return f'\n\n<!-- generated -->\n<table class="wide">\n{cells}\n</table>\n\n'

    to_cjk = {code: 0x4E00 + 37 * code for code in range(ord("a"), ord("z") + 1)}
    matter = "".join(f"key{n}:\n  name: 'Value {n}'\n  tags: [a, b, c]\n" for n in range(40))
    bodies = [re.sub(r"(?s)\A---\n.*?\n---\n", "", text) for text in texts]
    return {
        "CRLF": [text.replace("\n", "\r\n") for text in texts],
        "setext-heavy": [re.sub(r"(?m)^(#{1,6}) (\w.*)$", underlined, text) for text in bodies],
        "HTML-heavy": [re.sub(r"\n\n(\w.*)\n\n", in_html, text) for text in bodies],
        "CJK": [text.translate(to_cjk) for text in bodies],
        "large front matter": [f"---\n{matter}---\n{text}" for text in bodies],
    }
