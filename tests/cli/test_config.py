"""--config."""

import json

import pytest

from beam_markdown.cli.arguments import parse_arguments
from tests.support.folders import DiskFolder
from tests.support.runs import command, sections, split

JOB = """\
source = "文書"
output = "out"
target = "sqlite:///docs.db"
header_depth = "h2"
keep_empty = false
exclude = ["drafts/"]
max_shrink = 1
limit = 1
keep = 1

[map]
title = "/sections/h1"

[skip]
draft = true
"""
FLAGS = ["--header-depth=h2", "--exclude=drafts/", "--map=title=/sections/h1", "--skip=draft=true"]
PAGES = {
    "a.md": "# Tea\nSteep it.\n### Hot\nBoil it.\n",
    "b.md": "# Cups\nWarm it.\n",
    "drafts/c.md": "secret",
    "d.md": "---\ndraft: true\n---\nsecret",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = DiskFolder(tmp_path / "project")
    folder.fill({f"文書/{name}": text for name, text in PAGES.items()} | {"job.toml": JOB})
    monkeypatch.chdir(tmp_path)  # so that a path that is not taken from the file goes astray
    return folder


def configured(name, *arguments, status=0):
    return command(name, "--config", "project/job.toml", *arguments, status=status)


def test_one_file_serves_every_command(project):
    expected = split(project.path / "文書", *FLAGS)
    assert list(map(json.loads, configured("split").out.splitlines())) == expected
    assert configured("run", "--json").summary["target"]["written"] == 2
    assert sections(DiskFolder(project.path / "out")) == {d["id"]: d for d in expected}
    assert (project.path / "docs.db").exists()
    assert "2 documents" in configured("status", "--check").out
    assert "2 matching" in configured("verify").out
    assert [d["title"] for d in configured("search", "steep it", "--json").summary] == ["Tea"]
    configured("run")
    assert "Deleted 1 run," in configured("prune").out


def test_flags_override_the_file(project):
    flags = ["--header-depth=h3", "--max-shrink", "0.3", "--exclude=b.md"]
    given = parse_arguments(["run", "other", "--config=project/job.toml", *flags])
    assert (given.header_depth, given.max_shrink, given.exclude) == ("h3", 0.3, ["b.md"])
    assert (given.source, given.output) == ("other", str(project.path / "out"))


def test_the_file_is_the_whole_truth(project):
    configured("run")
    project.write("job.toml", JOB.replace('exclude = ["drafts/"]', ""))
    assert configured("run", "--json").counts("documents") == {"add": 1}


def test_beams_options(project):
    project.write("job.toml", JOB + '[beam]\nexperiments = ["a", "b"]\nno_auth = true\n')
    given = parse_arguments(["run", "--config", "project/job.toml", "--runner", "FnApiRunner"])
    assert given.beam_flags == [
        *("--experiments=a", "--experiments=b", "--no_auth", "--runner=FnApiRunner")
    ]
    assert given.source == str(project.path / "文書")


@pytest.mark.parametrize(
    "flags", [["--environment_config", "python -m x"], ["--environment_config=python -m x"]]
)
def test_a_beam_option_that_holds_a_space_is_not_taken_for_source(project, flags):
    given = parse_arguments(["run", "--config", "project/job.toml", *flags])
    assert given.beam_flags == ["--environment_config=python -m x"]
    assert given.source == str(project.path / "文書")


def test_a_model_is_a_folder_beside_the_file_or_else_a_name(project):
    project.write("models/mine/config.json", "{}")
    for name, expected in (("models/mine", str(project.path / "models/mine")), ("a/b", "a/b")):
        project.write("job.toml", f'embed = "{name}"\n{JOB}')
        assert parse_arguments(["run", "--config", "project/job.toml"]).embed == expected


@pytest.mark.full
def test_split_shows_what_the_files_model_would_embed(project):
    project.write("job.toml", f'embed = "openai:text-embedding-3-small"\n{JOB}')
    assert "Steep it." in json.loads(configured("split").out.splitlines()[0])["search_text"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(project, encoding):
    clean = configured("split").out
    project.write("job.toml", JOB.replace("\n", "\r\n").encode(encoding))
    assert configured("split").out == clean


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('exclud = ["x"]', "'exclud' is not an option. Did you mean 'exclude'?"),
        ('header-depth = "h2"', "Did you mean 'header_depth'?"),
        ('runner = "FnApiRunner"', "under [beam]"),
        ("[job]\nhidden = true", "under no [heading]"),
        ('hidden = "false"', "'hidden' must be true or false"),
        ("max_chars = true", "must be a whole number"),
        ("include = [1]", "must be a list of strings"),
        ("header_depth = 2", "must be one of 'h1'"),
        ('index = "C:\\Users\\x"', "single quotes"),
        ("hidden = True", "not valid TOML: Invalid value (at line 3"),
        ('target = "postgresql://me:hunter2@db/x"', "set PGPASSWORD"),
        ('s3_secret_access_key = "hunter2"', "AWS_SECRET_ACCESS_KEY"),
        ('targt = "postgresql://me:hunter2@db/x"', "holds a password"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(project, line, message):
    project.write("job.toml", f'source = "文書"\noutput = "out"\n{line}\n')
    error = configured("run", status=2).err
    assert message in error
    assert "hunter2" not in error
    assert not (project.path / "out").exists()


def test_what_is_missing_is_named(project):
    project.write("job.toml", 'source = "文書"')
    assert "give OUTPUT, or set 'output'" in configured("run", status=2).err
    assert "cannot read --config none" in command("run", "--config=none", status=2).err
