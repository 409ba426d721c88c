from signdet.models.base import InputDropout

__all__ = ["InputDropout"]
