"""Pooling runs, and the gaps between them: numbers, and no drawing."""
