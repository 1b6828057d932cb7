"""Beam's Python job service, with several workers: python job_service.py PORT WORKERS

As Beam ships it, the service gives every job one worker, whatever the job's options say.
"""

import signal
import sys

from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.portability.local_job_service import BeamJob, LocalJobServicer

port, workers = map(int, sys.argv[1:])


class SharedJob(BeamJob):
    def _invoke_runner(self):
        self.set_state(beam_job_api_pb2.JobState.RUNNING)
        runner = FnApiRunner(provision_info=self._provision_info)
        runner._num_workers = workers
        return runner.run_via_runner_api(self._pipeline_proto, self.pipeline_options())


service = LocalJobServicer(staging_dir=".", beam_job_type=SharedJob)
service.start_grpc_server(port)
signal.pause()
