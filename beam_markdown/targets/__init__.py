"""One module per search index, over one small interface."""
