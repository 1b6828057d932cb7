# Each target first sets up .venv, with this project installed in it.
PYTHON ?= python3

.PHONY: sample test
sample: .venv/ready
	.venv/bin/beam-markdown run sample out --target sqlite:///out/docs.db
	.venv/bin/beam-markdown search "Which container keeps leaves fresh?" --target sqlite:///out/docs.db --limit 2

test: .venv/ready
	.venv/bin/pytest -n auto

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable '.[test]'
	touch $@
