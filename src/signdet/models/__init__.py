"""The detectors, and the two classes that a user's own model derives from."""

from signdet.models.base import FrameModel, SegmentModel

__all__ = ["FrameModel", "SegmentModel"]
