from signdet.models.weights import PUBLISHED_MODEL as MODEL
from signdet.models.weights import from_keras

__all__ = ["MODEL", "from_keras"]
