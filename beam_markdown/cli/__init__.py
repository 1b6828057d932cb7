"""The beam-markdown command."""
