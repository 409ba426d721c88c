"""Fetching the public corpora."""
