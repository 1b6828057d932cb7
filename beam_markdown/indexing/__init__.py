"""The steps of a run, as plain functions that the transforms wire together."""
