"""Keep a password that was put in the wrong place off the terminal, and out of OUTPUT."""

import re
from argparse import Namespace

from beam_markdown.errors import SettingsError
from beam_markdown.stores.options import STORAGE_OPTIONS

# A password may hold any character, so each pattern takes all that could be part of one.
_PASSWORD = re.compile(
    r"(?P<user>://[^/:]*:)(?!\d*/[^:]*/@|\d*/@).*(?=@)"
    r"|(?P<key>(?:^|(?<=[\s?&;='\"]))(?:password|accountkey)\s*=).*",
    re.IGNORECASE | re.DOTALL,
)
# A question is the user's own text, and is neither stored nor printed.
_MAY_HOLD_ONE = {"target", "question", *STORAGE_OPTIONS}


def has_password(text: str) -> bool:
    return _PASSWORD.search(text) is not None


def without_passwords(text: str) -> str:
    return _PASSWORD.sub(lambda found: f"{found['user'] or found['key']}***", text)


def refuse_misplaced_passwords(arguments: Namespace) -> None:
    """Other values are quoted in messages and stored in summaries."""
    for name, value in vars(arguments).items():
        values = value if isinstance(value, list) else [value]
        if name == "map":  # the name before the sign is a field's
            values = [str(pair).removeprefix("password=") for pair in values]
        if name not in _MAY_HOLD_ONE and any(has_password(str(item)) for item in values):
            raise SettingsError(
                f"{_place(name)} holds credentials, which would be printed or stored. A search "
                "index's URL goes after --target; give other credentials through the environment."
            )


def _place(name: str) -> str:
    if name in ("source", "output"):
        return name.upper()
    return "an argument" if name in ("paths", "beam_flags") else f"--{name.replace('_', '-')}"
