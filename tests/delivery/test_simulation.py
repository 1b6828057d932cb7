"""A short run of the simulation, and proof that it notices when a safeguard is missing."""

import pytest

from tests.support.simulation import simulate


def test_histories_in_memory():
    counts, wrong = simulate(24, 0)
    assert not wrong
    assert min(counts[name] for name in ("reconciled", "not reconciled", "overlap")) > 0


@pytest.mark.parametrize(
    ("seed", "event"),
    [
        pytest.param(724, "late writes that landed", id="a late write under an old base URL"),
        pytest.param(6951, "late writes that landed", id="a late write into a new index"),
        pytest.param(6345, "add_neighbour", id="a neighbour makes up the count"),
    ],
)
def test_rare_histories(seed, event):
    counts, wrong = simulate(1, seed)
    assert counts[event]
    assert not wrong


@pytest.mark.full
@pytest.mark.parametrize(("kind", "count"), [("memory", 200), ("postgres", 12)])
def test_more_histories(kind, count):
    counts, wrong = simulate(count, 100, kind)
    assert not wrong
    assert counts["checks"] > count


@pytest.mark.full
@pytest.mark.parametrize(
    ("safeguard", "replacement"),
    [
        ("opening._Opening._is_as_recorded", lambda self: self.delivery.cursor.is_loaded),
        ("marks.Marks.read", lambda self: {}),
        ("survey.Ownership.owner", lambda self, path: "ours"),
        ("vectors.Vectors._are_alike", lambda *_: True),
    ],
    ids=["cursor trusted", "no marks", "no ownership", "any vector"],
)
def test_it_catches_a_missing_safeguard(monkeypatch, safeguard, replacement):
    monkeypatch.setattr(f"beam_markdown.delivery.{safeguard}", replacement)
    assert any(simulate(1, seed)[1] for seed in range(600))
