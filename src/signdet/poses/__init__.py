"""Poses: reading them, estimating them from video, and telling people apart."""
