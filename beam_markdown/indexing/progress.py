"""What the job has done so far, as log lines: a terminal shows them, and so do workers' logs."""

import logging

PROGRESS = logging.getLogger("beam_markdown.progress")
SHARD_DONE = "shard done: %d of %d files"
BATCH_SENT = "sent %d items to the target"

# Ends the message of an error after which OUTPUT could not be asked.
MAY_HAVE_COMMITTED = "The run may have committed: `beam-markdown status` will show."
