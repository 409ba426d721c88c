"""Thin readers and writers for the files that users bring."""
