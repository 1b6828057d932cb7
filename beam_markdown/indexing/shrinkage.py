"""The guard against losing much of an index to a wrong path or a half-mounted folder."""

from beam_markdown.errors import SettingsError

DEFAULT_MAX_SHRINK = 0.3


def check_share(max_shrink: float) -> None:
    if not 0 <= max_shrink <= 1:
        raise SettingsError("--max-shrink is a share from 0 to 1, such as 0.3.")


def check_shrinkage(files: tuple[int, int], documents: tuple[int, int], max_shrink: float) -> str:
    """Why to refuse, or "". Each pair is how many would be lost, and how many there are."""
    for unit, (lost, known), allowance in (("files", files, 20), ("documents", documents, 100)):
        if lost > allowance and lost / known > max_shrink:
            return (
                f"this would lose {lost:,} of {known:,} {unit} ({lost / known:.0%}), more than "
                f"--max-shrink {max_shrink:g} allows. If that is right, add --max-shrink 1."
            )
    return ""
