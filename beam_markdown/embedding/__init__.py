"""Embedding models, and the vectors that OUTPUT keeps."""
