"""Kinds of number that options take. argparse words the refusal with each function's name."""

from signdet.core.limits import MAX_SECONDS


def _within(text: str, lowest: float, highest: float) -> float:
    if not lowest <= (value := float(text)) <= highest:
        raise ValueError(text)
    return value


def seconds(text: str) -> float:
    return _within(text, 0, MAX_SECONDS)


def signed_seconds(text: str) -> float:
    return _within(text, -MAX_SECONDS, MAX_SECONDS)


def probability(text: str) -> float:
    return _within(text, 0, 1)
