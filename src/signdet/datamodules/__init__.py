"""Batches of frames or segments, read from a prepared corpus."""
