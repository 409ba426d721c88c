"""The comparison of many runs."""
