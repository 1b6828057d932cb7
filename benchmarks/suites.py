"""The suites, by the names of their modules."""

SUITES = [
    *("splitting", "commands", "transforms", "runs", "tenfold", "rows", "scale", "watch"),
    *("features", "embedding", "million_vectors", "retrieval", "listing", "workers"),
]
NEED_SERVERS = ["stores", "targets", "reconciling"]
