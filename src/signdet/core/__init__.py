"""Recordings, time, errors and limits."""
