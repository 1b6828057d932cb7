"""Measure what Beam's in-process runner moves between steps, in bytes."""

from collections import Counter
from contextlib import contextmanager
from unittest import mock

from apache_beam.runners.portability.fn_api_runner.execution import WindowGroupingBuffer
from apache_beam.runners.worker.bundle_processor import DataOutputOperation


@contextmanager
def metered():
    """Yields the largest element that each step has sent to the runner, and each side input."""
    elements, side_inputs = Counter(), Counter()
    append = WindowGroupingBuffer.append

    def send(operation, value):
        stream, step = operation.output_stream, operation.transform_id
        before = stream.size()
        operation.windowed_coder_impl.encode_to_stream(value, stream, True)
        elements[step] = max(elements[step], stream.size() - before)
        stream.maybe_flush()

    def gather(buffer, data):
        side_inputs[buffer] += len(data)
        append(buffer, data)

    with (
        mock.patch.object(DataOutputOperation, "process", send),
        mock.patch.object(WindowGroupingBuffer, "append", gather),
    ):
        yield elements, side_inputs
