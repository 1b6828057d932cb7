"""Azure's eight mapping functions. Each takes a string, and raises ValueError if it cannot."""

import base64
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote_plus

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.key_encoding import short_hash, url_token
from beam_markdown.parsing.json_rows import parse_json

Function = Callable[[str], Any]

# .NET's UrlEncode: these stay, a space becomes '+', and hex is lower case.
_URL_BYTES = {
    code: "+" if code == ord(" ") else f"%{code:02x}"
    for code in range(256)
    if not re.fullmatch(r"[A-Za-z0-9!()*._-]", chr(code))
}


def _base64_encode(token: bool = True) -> Function:
    return url_token if token else lambda text: url_token(text)[:-1]


def _base64_decode(token: bool = True) -> Function:
    def decode(text: str) -> str:
        bare = text[:-1] if token else text.rstrip("=")
        padding = -len(bare) % 4
        if token and text and text[-1] != str(padding):
            raise ValueError("it is not a URL token. Set useHttpServerUtilityUrlTokenDecode: false")
        return base64.b64decode(bare + "=" * padding, b"-_", validate=True).decode()

    return decode


def _extract_token(delimiter: str = "", position: int = -1) -> Function:
    if not delimiter or position < 0:
        raise SettingsError("extractTokenAtPosition needs a delimiter, and a position from 0.")

    def extract(text: str) -> str:
        tokens = text.split(delimiter)
        if position >= len(tokens):
            raise ValueError(f"it has no token at position {position}")
        return tokens[position]

    return extract


def _string_collection(text: str) -> list[str]:
    values = parse_json(text)
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ValueError("it is not a JSON array of strings")
    return values


def _url_encode(text: str) -> str:
    return text.encode().decode("latin-1").translate(_URL_BYTES)


# Azure's documentation uses either name of this parameter with either function.
_TOKEN = {
    "usehttpserverutilityurltokenencode": ("token", bool),
    "usehttpserverutilityurltokendecode": ("token", bool),
}
_FUNCTIONS: dict[str, tuple[Callable[..., Function], dict[str, Any]]] = {
    "base64Encode": (_base64_encode, _TOKEN),
    "base64Decode": (_base64_decode, _TOKEN),
    "extractTokenAtPosition": (
        _extract_token,
        {"delimiter": ("delimiter", str), "position": ("position", int)},
    ),
    "jsonArrayToStringCollection": (lambda: _string_collection, {}),
    "urlEncode": (lambda: _url_encode, {}),
    "urlDecode": (lambda: lambda text: unquote_plus(text, errors="strict"), {}),
    "toJson": (lambda: parse_json, {}),
    "fixedLengthEncode": (lambda: short_hash, {}),
}


def function_name(name: str) -> str:
    """The name as Azure's documentation spells it."""
    for known in _FUNCTIONS:
        if known.lower() == name.lower():
            return known
    raise SettingsError(f"unknown mapping function {name!r}. Use one of {', '.join(_FUNCTIONS)}.")


def make_function(name: str, parameters: dict[str, Any]) -> Function:
    factory, accepted = _FUNCTIONS[function_name(name)]
    arguments = {}
    for parameter, value in parameters.items():
        argument, kind = accepted.get(parameter.lower(), (None, None))
        if type(value) is not kind:
            raise SettingsError(f"{name} does not take the parameter {parameter}: {value!r}.")
        arguments[argument] = value
    return factory(**arguments)
