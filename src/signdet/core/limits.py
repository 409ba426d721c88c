"""Sizes past which input is refused. Each lies well above what the real corpora hold."""

from signdet.core.errors import SigndetError

MAX_SECONDS = 24 * 3600
MAX_FRAMES = 10_000_000
MAX_FPS = 1000
# Slow motion has 240 fps. A file that claims 1000 has given its clock's rate in place of its own.
MAX_CAMERA_FPS = 300
MAX_TABLE_ROWS = 5_000_000
MAX_PREDICTION_ROWS = 50_000_000
MAX_SCORED_HOURS = 2000  # of other software's predictions
MAX_TABLE_BYTES = 4 * 2**30
MAX_LINE_BYTES = 2**20
MAX_EAF_BYTES = 100 * 2**20
MAX_SUBTITLE_BYTES = 32 * 2**20
MAX_FRAME_BYTES = 2**20
MAX_UNPACKED_BYTES = 8 * 2**30
# Real pose archives unpack to about 4 times their size; this stops a zip bomb early.
MAX_UNPACK_RATIO = 500


def check_length(origin: object, frames: int, fps: float) -> None:
    """Refuse a recording that is empty, too long or at an impossible rate."""
    if not 0 < fps <= MAX_FPS:
        raise SigndetError(
            f"{origin}: the frame rate is {fps:g}. Give the real one, above 0 and up to {MAX_FPS}."
        )
    if frames == 0:
        raise SigndetError(f"{origin}: has no frames. Create the file again.")
    if frames > MAX_FRAMES or frames / fps > MAX_SECONDS:
        raise SigndetError(
            f"{origin}: {frames:,} frames at {fps:g} fps are past the limit of {MAX_FRAMES:,} "
            f"frames or {MAX_SECONDS // 3600} hours. Check the frame numbers, or cut it in parts."
        )
