"""Avro and JSON Lines."""
