"""What is particular to OpenSearch."""

import re

import pytest

from tests.support.deliveries import assert_in_step
from tests.support.runs import run

pytestmark = pytest.mark.full


def test_a_full_disk_is_waited_for_once(source, output, opensearch):
    def block(is_full):
        settings = {"index.blocks.read_only_allow_delete": is_full}
        opensearch.client.indices.put_settings(index=opensearch.name, body=settings)

    run(source.fill({"a.md": "text"}), output, *opensearch.flags)
    opensearch.wire.stall_at, opensearch.wire.sent = b"_bulk", bytearray()
    opensearch.wire.released.wait = lambda _: block(True)  # the disk fills as the writes begin
    source.write("b.md", "# h\ntext\n" * 3500)
    assert "cluster_block_exception" in run(source, output, *opensearch.flags, status=1).err
    assert opensearch.wire.sent.count(b"/_bulk") == 3
    block(None)
    run(source, output, *opensearch.flags)
    assert_in_step(output, opensearch)


def test_requests_are_signed_for_amazon(source, output, opensearch, monkeypatch):
    monkeypatch.setenv("OPENSEARCH_AWS_REGION", "eu-west-1")
    url = f"opensearch+http://127.0.0.1:{opensearch.wire.port}"
    run(source.fill({"a.md": "text"}), output, f"--target={url}", opensearch.flags[1])
    requests = re.findall(rb" HTTP/1.1\r\n", opensearch.wire.sent)
    signature = rb"AWS4-HMAC-SHA256 Credential=test/\d+/eu-west-1/es/aws4_request"
    assert len(re.findall(signature, opensearch.wire.sent)) == len(requests) > 0


def test_the_users_own_notes_in_the_mapping_stay(source, output, opensearch):
    opensearch.create("id", "content")
    opensearch.client.indices.put_mapping(index=opensearch.name, body={"_meta": {"team": "docs"}})
    run(source.fill({"a.md": "text"}), output, *opensearch.flags)
    mappings = opensearch.client.indices.get_mapping(index=opensearch.name)[opensearch.name]
    assert mappings["mappings"]["_meta"].keys() == {"team", "beam_markdown"}
