"""Synthetic video of drawn people, whom MediaPipe takes for real ones."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from tests.support import files

SIZE = 400, 450  # of one person's part of the picture
SKIN, SHADE, HAIR = (224, 172, 138), (190, 135, 105), (60, 40, 30)
SHIRTS = (50, 90, 140), (150, 70, 70)


def write_cartoon(path, seconds, *people, fps=15):
    """Each of `people` lists the stretches in which that person's hands are up and move."""
    pictures = [
        np.hstack([_person(frame / fps, own, SHIRTS[n % 2]) for n, own in enumerate(people)])
        for frame in range(round(seconds * fps))
    ]
    return files.write_video(path, pictures, fps)


def _person(time, stretches, shirt):
    image = Image.new("RGB", SIZE, (222, 226, 230))
    pen = ImageDraw.Draw(image)

    def oval(x, y, across, down, colour):
        pen.ellipse([x - across, y - down, x + across, y + down], colour)

    def limb(start, end, width, colour):
        pen.line([*start, *end], colour, width)
        for point in (start, end):
            oval(*point, width / 2, width / 2, colour)

    pen.rectangle([145, 370, 255, 450], (55, 55, 65))
    pen.polygon([(132, 160), (268, 160), (256, 380), (144, 380)], shirt)
    limb((200, 120), (200, 155), 34, SHADE)
    oval(200, 76, 43, 48, HAIR)
    oval(200, 92, 37, 46, SKIN)
    for side in (-1, 1):
        oval(200 + 38 * side, 94, 5, 10, SHADE)
        oval(200 + 15 * side, 85, 8, 4, "white")
        oval(200 + 15 * side, 85, 4, 4, HAIR)
        limb((200 + 8 * side, 75), (200 + 24 * side, 75), 3, HAIR)
    limb((200, 92), (200, 102), 6, SHADE)
    oval(200, 117, 12, 4, (170, 85, 85))

    raised = max((np.clip(min(time - a, b - time) / 0.2, 0, 1) for a, b in stretches), default=0)
    for side in (-1, 1):
        turn = (7 + 2 * side) * time
        shoulder, elbow = np.array([200 + 68 * side, 176]), np.array([200 + 92 * side, 280])
        up = np.array([200 + side * (52 + 28 * np.cos(turn)), 225 + 30 * np.sin(turn)])
        wrist = raised * up + (1 - raised) * np.array([200 + 95 * side, 375])
        limb(shoulder, elbow, 36, tuple(value - 18 for value in shirt))
        limb(elbow, wrist, 24, SKIN)
        down = 1 - 2 * (raised > 0.5)
        palm = wrist + np.array([0, 16 * down])
        oval(*palm, 17, 19, SKIN)
        for finger, angle in enumerate((-1.2, -0.4, -0.1, 0.2, 0.55)):
            length = 38 + raised * 8 * np.sin(turn + finger)
            limb(
                palm,
                palm + length * np.array([side * np.sin(angle), down * np.cos(angle)]),
                7,
                SKIN,
            )
    return np.array(image.filter(ImageFilter.GaussianBlur(1)))
