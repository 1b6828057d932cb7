"""Thin Beam wrappers, and the whole job."""
