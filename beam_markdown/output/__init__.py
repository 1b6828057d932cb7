"""OUTPUT's state and commits, and publishing, verifying and pruning them."""
