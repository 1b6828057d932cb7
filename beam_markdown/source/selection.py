"""Which files below SOURCE are read."""

from collections.abc import Callable

from beam_markdown.documents.settings import Settings
from beam_markdown.errors import SettingsError

EXTENSIONS = {
    "markdown": (".md", ".markdown", ".mdx"),
    "json": (".json",),
    "jsonArray": (".json",),
    "jsonLines": (".jsonl", ".ndjson", ".json"),
    "delimitedText": (".csv", ".tsv"),
}


class Selection:
    """Names are relative to SOURCE. Exclusion wins, and an excluded folder takes all below it."""

    def __init__(self, settings: Settings) -> None:
        self._extensions = EXTENSIONS[settings.parsing_mode]
        self._hidden = settings.hidden
        self._included = _matcher(settings.include)
        self._excluded = _matcher(settings.exclude)
        self._folders: dict[str, bool] = {"": True}

    def wants_folder(self, folder: str) -> bool:
        if folder not in self._folders:
            if len(self._folders) > 100_000:
                self._folders = {"": True}
            ends = (at + 1 for at, character in enumerate(folder) if character == "/")
            self._folders[folder] = all(self._allows(folder[:end]) for end in ends)
        return self._folders[folder]

    def wants_file(self, name: str) -> bool:
        if not (
            self._included(name) if self._included else name.lower().endswith(self._extensions)
        ):
            return False
        # An object store lists files without their folders, so those are checked here too.
        return self._allows(name) and (
            not self._excluded or self.wants_folder(name[: name.rfind("/") + 1])
        )

    def _allows(self, name: str) -> bool:
        if not self._hidden and (name[:1] == "." or "/." in name):
            return False
        return not (self._excluded and self._excluded(name))


def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool] | None:
    if not patterns:
        return None
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise SettingsError(f"--include or --exclude has a bad pattern: {error}") from None
