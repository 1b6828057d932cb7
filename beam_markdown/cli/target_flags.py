"""The flags that name a search index and a model."""

import argparse


def add_target_flags(parser: argparse.ArgumentParser) -> None:
    command = parser.prog.rpartition(" ")[2]
    group = parser.add_argument_group("search index")
    group.add_argument(
        "--target",
        metavar="URL",
        help="sqlite:///FILE, postgresql://..., opensearch+https://... or "
        "https://NAME.search.windows.net",
    )
    group.add_argument(
        "--target-index", metavar="NAME", help="the index or table (default sections)"
    )
    if command != "search":
        group.add_argument(
            "--target-connections", type=int, metavar="N", help="how many write at once (default 4)"
        )
    if command != "verify":
        group.add_argument(
            "--embed", metavar="MODEL", help="a Hugging Face name, a folder, or openai:NAME"
        )
