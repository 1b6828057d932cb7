"""Listing and reading SOURCE; the formats, state and commits of OUTPUT."""
