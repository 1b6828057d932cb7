"""Turn the paths that users give into names below SOURCE."""

import os
import posixpath

from beam_markdown.errors import SettingsError
from beam_markdown.source.folder import Source
from beam_markdown.stores.location import as_folder, is_utf8


def name_below(source: Source, path: str | os.PathLike[str]) -> str:
    """`path` is relative to SOURCE, absolute, or a URL. SOURCE itself has the name ""."""
    name = find_name(source, os.fspath(path))
    if name is None:
        raise SettingsError(f"{os.fspath(path)!r} lies outside SOURCE, {source.location.url}.")
    return name


def find_name(source: Source, path: str) -> str | None:
    """None if the path lies outside SOURCE."""
    if "\0" in path:
        return None
    root = as_folder(source.location.url)
    if source.location.is_local:
        name = _name_on_disk(root, path.removeprefix("file://"))
        name = as_folder(name) if name and path.endswith("/") else name
    elif as_folder(path).startswith(root):
        name = path[len(root) :]
    elif "://" in path or posixpath.normpath(path).partition("/")[0] in ("", ".."):
        name = None
    else:  # not normalized any further, as a key may hold any run of dots and slashes
        name = "" if path == "." else path.removeprefix("./")
    # Such a name cannot be stored or shuffled. Listing its folder reports it.
    while name and not is_utf8(name):
        name = name.rstrip("/").rpartition("/")[0]
    return name


def _name_on_disk(root: str, path: str) -> str | None:
    if "://" in path:
        return None
    whole = os.path.abspath(os.path.join(root, path))
    folder, last = os.path.split(whole)
    # Either may be spelled through a link. The last part is left alone: a link is a file too.
    real_root, real = os.path.realpath(root), os.path.join(os.path.realpath(folder), last)
    for top, inner in ((root, whole), (real_root, whole), (real_root, real)):
        top, inner = as_folder(top.replace(os.sep, "/")), inner.replace(os.sep, "/")
        if as_folder(inner).startswith(top):
            return inner[len(top) :]
    return None
