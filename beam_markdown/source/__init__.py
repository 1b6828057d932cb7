"""Listing, selecting and reading SOURCE."""
