"""Bringing a search index in step with OUTPUT."""
