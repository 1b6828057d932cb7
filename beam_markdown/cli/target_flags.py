"""The flags that name a search index and a model."""

import argparse


def add_target_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        metavar="URL",
        help="postgresql://..., opensearch+https://... or https://NAME.search.windows.net",
    )
    parser.add_argument("--target-index", metavar="NAME", help="the index or table")
