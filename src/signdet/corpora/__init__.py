"""Files on disk to recordings with features."""
