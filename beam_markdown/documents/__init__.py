"""Sections and rows to documents: settings, keys, schemas and the per-file diff."""
