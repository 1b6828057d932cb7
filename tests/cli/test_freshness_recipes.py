"""The recipes of docs/freshness.md, taken from the page and run as their schedulers would."""

import ast
import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.folders import DiskFolder, object_store
from tests.support.indexes import search_index
from tests.support.runs import PROJECT, assert_true_to, command, run, sections, split

pytestmark = pytest.mark.full

BASE_URL = "--base-url=https://docs.example.com"


def recipe(heading, kind):
    section = (PROJECT / "docs/freshness.md").read_text().partition(f"# {heading}\n")[2]
    return re.search(rf"(?ms)^```{kind}\n(.*?)^```", section)[1]


class Project(DiskFolder):
    def shell(self, code, **variables):
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull} | variables
        result = subprocess.run(
            ["sh", "-ec", code.replace("/srv/docs", self.url)],
            cwd=self.path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    def cron(self, heading):
        lines = recipe(heading, "crontab").splitlines()
        return "".join(self.shell(line.split(maxsplit=5)[5]) for line in lines)

    def assert_fresh(self):
        assert_true_to(DiskFolder(self.path / "sample"), DiskFolder(self.path / "out"), BASE_URL)
        command("verify", "--config", self.path / "job.toml")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    shutil.copytree(PROJECT / "sample", project.path / "sample")
    project.shell(recipe("Keeping an index fresh", "sh"))
    return project


def test_cron_is_silent_until_there_is_cause_for_an_alert(project):
    project.write("sample/new.md", "text")
    assert project.cron("cron") + project.cron("Alerts") == ""
    project.assert_fresh()
    project.write("sample/new.md", b"\xff")
    command("run", "--config", project.path / "job.toml", status=1)
    assert "failed: https://docs.example.com/new.md" in project.cron("Alerts")


@pytest.mark.parametrize("cache", ["kept", "lost"])
def test_github_actions(project, tmp_path, cache):
    steps = yaml.safe_load(recipe("GitHub Actions", "yaml"))["jobs"]["index"]["steps"]
    script = "\n".join(step["run"] for step in steps if "beam-markdown" in step.get("run", ""))
    shutil.rmtree(project.path / "out")
    with search_index("postgres") as index:
        project.shell(f"echo 'target_index = \"{index.name}\"' >> job.toml")
        project.shell(script, INDEX_URL=index.url)
        checkout = Project(shutil.copytree(project.path, tmp_path / "checkout"))
        if cache == "lost":
            shutil.rmtree(checkout.path / "out")
        checkout.fill({"sample/new.md": "text"}).delete("sample/storage.md")
        assert " 1 written, 0 merged" in checkout.shell(script, INDEX_URL=index.url)
        assert index.documents() == {d["id"]: d for d in split(checkout.path / "sample", BASE_URL)}


def test_git(project):
    commit = "git add sample && git -c user.name=test -c user.email=test@example.com commit -qm x"
    project.shell(f"git init -q && {commit} && git mv sample/tea.md 'sample/茶 leaf.md'")
    project.fill({"sample/new.md": "text"}).delete("sample/storage.md")
    project.shell(commit)
    assert "named paths" in project.shell(recipe("git", "bash"), OLD="HEAD~", NEW="HEAD")
    project.assert_fresh()


def test_airflows_commands(project):
    nodes = ast.walk(ast.parse(recipe("Airflow", "py")))
    commands = [node.value.value for node in nodes if getattr(node, "arg", "") == "bash_command"]
    project.write("sample/new.md", "text")
    assert "Deleted 0 runs" in project.shell("\n".join(commands))
    project.assert_fresh()


def test_bucket_notifications(output, tmp_path):
    import boto3

    exec(recipe("Bucket notifications", "py"), defined := {})
    with object_store("s3") as (make_folder, _):
        source = make_folder().fill({"a.md": "old", "gone.md": "old"})
        bucket, endpoint = source.url.split("/")[2], source.flags[0].partition("=")[2]
        run(source, output)
        place = {"endpoint_url": endpoint, "region_name": "us-east-1"}
        queue = boto3.resource("sqs", **place).create_queue(QueueName=bucket)
        events = ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]
        boto3.client("s3", **place).put_bucket_notification_configuration(
            Bucket=bucket,
            NotificationConfiguration={
                "QueueConfigurations": [
                    {"QueueArn": queue.attributes["QueueArn"], "Events": events}
                ]
            },
        )
        source.fill({"a.md": "new", "b c+茶.md": "new"}).delete("gone.md")
        config = tmp_path / "job.toml"
        config.write_text(
            f"source = '{source.url}'\noutput = '{output.url}'\ns3_endpoint_url = '{endpoint}'"
        )
        defined["index_next_events"](queue, config)
        assert [document["content"] for document in sections(output).values()] == ["new", "new"]
        assert_true_to(source, output)
        queue.reload()
        assert queue.attributes["ApproximateNumberOfMessagesNotVisible"] == "0"
