from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from signdet.core.errors import SigndetError
from signdet.signers.faces import ImageFolder


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_a_16_bit_image_keeps_its_grey_levels(suffix):
    levels = np.array([[0, 60, 200, 255]])
    Image.fromarray((257 * levels).astype(np.uint16)).save(f"a.{suffix}")

    (picture,) = ImageFolder(Path()).gallery(1)

    np.testing.assert_array_equal(picture, np.dstack([levels] * 3))


@pytest.mark.parametrize("levels", [np.float32([[0.5]]), np.int32([[2**20]])])
def test_an_image_without_a_known_white_is_refused(levels):
    Image.fromarray(levels).save("a.tif")

    with pytest.raises(SigndetError, match=r"a\.tif: is not a usable image"):
        list(ImageFolder(Path()).gallery(1))
