"""Our classes with the defaults of their YAML files, as a job would build them."""

from functools import cache
from inspect import signature

from signdet.config.composition import compose


@cache
def _values(choice):
    return compose("train", [choice])[choice.partition("=")[0]]


def with_defaults(make, choice):
    def build(*arguments, **named):
        given = signature(make).bind_partial(*arguments, **named).arguments
        lacking = signature(make).parameters.keys() - given.keys()
        return make(**given, **{k: v for k, v in _values(choice).items() if k in lacking})

    return build
