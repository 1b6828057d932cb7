import pickle

import pytest

from beam_markdown.errors import SettingsError
from beam_markdown.transforms.keywords import Wording, flags_in_errors


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("give --max-chars or --max-tokens.", "give max_chars= or max_tokens=."),
        ("add --max-shrink 1.", "add max_shrink=1."),
        ("--max-shrink 0.3 allows", "max_shrink=0.3 allows"),
        ("use --parsing-mode jsonLines.", "use parsing_mode='jsonLines'."),
        ("add --base-url s3://b/d/; or", "add base_url='s3://b/d/'; or"),
        ("Check --exclude and --hidden;", "Check exclude= and hidden=True;"),
        ("add --dry-run.", "add dry_run_in=."),
        ("`verify --repair` on a/--index.md", "`verify --repair` on a/--index.md"),
    ],
)
def test_flags_become_keywords_except_for_the_command(flags, keywords):
    with flags_in_errors():
        for_the_command = pickle.loads(pickle.dumps(Wording()))
    for wording, expected in ((Wording(), keywords), (for_the_command, flags)):
        with pytest.raises(SettingsError) as raised, wording:
            raise SettingsError(flags)
        assert str(raised.value) == expected
