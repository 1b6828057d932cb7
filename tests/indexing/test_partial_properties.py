"""Any mix of partial, full and killed runs: python -m tests.support.histories runs more."""

import pytest

from tests.support.histories import play_history


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_runs_ends_as_a_first_run(seed, tmp_path):
    assert play_history(tmp_path, seed)["partial"]


@pytest.mark.full
def test_the_same_on_beam(tmp_path):
    assert play_history(tmp_path, 4, "--runner=FnApiRunner")["partial"]
