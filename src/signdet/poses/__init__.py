"""Skeletons: reading them, estimating them, and following one person."""
