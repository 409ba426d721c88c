"""Moved to `poses.openpose`."""

from signdet.poses.openpose import read_cameras

__all__ = ["read_cameras"]
