"""Serves Dataflow's --setup_file. The metadata is in pyproject.toml."""

import setuptools

setuptools.setup()
