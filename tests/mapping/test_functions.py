import pytest

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.functions import make_function

PLAIN_ENCODE = {"useHttpServerUtilityUrlTokenEncode": False}
PLAIN_DECODE = {"useHttpServerUtilityUrlTokenDecode": False}


@pytest.mark.parametrize(
    ("name", "parameters", "given", "expected"),
    [
        ("base64Encode", {}, "00>00?00", "MDA-MDA_MDA1"),
        ("BASE64ENCODE", {}, "abc", "YWJj0"),
        ("base64Encode", PLAIN_ENCODE, "00>00?00", "MDA-MDA_MDA"),
        ("base64Decode", {}, "MDA-MDA_MDA1", "00>00?00"),
        ("base64Decode", PLAIN_DECODE, "MDA-MDA_MDA", "00>00?00"),
        ("extractTokenAtPosition", {"delimiter": " ", "position": 0}, "Jane Doe", "Jane"),
        ("extractTokenAtPosition", {"delimiter": " ", "position": 1}, "Jane Doe", "Doe"),
        ("jsonArrayToStringCollection", {}, '["red", "white", "blue"]', ["red", "white", "blue"]),
        ("urlEncode", {}, "<hello>", "%3chello%3e"),
        ("urlEncode", {}, "Thé vert", "Th%c3%a9+vert"),
        ("urlDecode", {}, "%3chello%3e", "<hello>"),
        ("toJson", {}, '{"id": 5, "info": {"a": ["b"]}}', {"id": 5, "info": {"a": ["b"]}}),
        ("fixedLengthEncode", {}, "abc", "ba7816bf8f01cfea414140de5dae2223"),
    ],
)
def test_values(name, parameters, given, expected):
    assert make_function(name, parameters)(given) == expected


@pytest.mark.parametrize(
    ("name", "parameters", "given"),
    [
        ("base64Decode", {}, "MDA-MDA_MDA"),
        ("base64Decode", PLAIN_DECODE, "not base64!"),
        ("extractTokenAtPosition", {"delimiter": " ", "position": 2}, "Jane Doe"),
        ("jsonArrayToStringCollection", {}, "[1]"),
        ("urlDecode", {}, "%ff"),
        ("toJson", {}, "{"),
    ],
)
def test_values_that_fail(name, parameters, given):
    with pytest.raises(ValueError):
        make_function(name, parameters)(given)


@pytest.mark.parametrize(
    ("name", "parameters"), [("rot13", {}), ("urlEncode", {"a": 1}), ("extractTokenAtPosition", {})]
)
def test_bad_definitions(name, parameters):
    with pytest.raises(SettingsError, match=name):
        make_function(name, parameters)
