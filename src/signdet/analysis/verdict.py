"""What a gap shows, in words. The test decides, and the interval gives the size."""

from math import ceil

from signdet.analysis.gaps import Gap
from signdet.evaluation.counts import METRIC_NAMES
from signdet.evaluation.difference import LEVEL, Difference


def p_text(p_value: float) -> str:
    """Two digits, or as many as it takes to show on which side of the level it lies."""
    if p_value < 0.001:
        return "<0.001"
    texts = (f"{p_value:#.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if (float(text) < LEVEL) == (p_value < LEVEL))


def verdict(gap: Gap) -> str:
    """It follows an opening such as "On dgs, ". A star at the gap's size points to its caveats."""
    size = f"{gap.points:+.1f} points{'*' if gap.caveats else ''}"
    difference = gap.difference
    if difference is None or gap.points_ci is None:
        return (
            f"the data cannot tell whether {_claim(gap)}: the gap is {size}, but "
            f"{gap.signers} {gap.unit}(s) are too few for a test."
        )
    low, high = gap.points_ci
    p_value = f"p = {p_text(difference.p_value)}".replace("= <", "< ")
    numbers = f"the gap is {size} ({p_value}; 95 % interval {low:+.1f} to {high:+.1f})"
    if difference.p_value < LEVEL:
        sentences = [f"{_finding(gap, difference)}: {numbers}.", _who_gained(gap)]
        sentences += _limits_of_finding(gap, difference, reaches_zero=low <= 0 <= high)
    else:
        sentences = [f"the data cannot tell whether {_claim(gap)}: {numbers}.", _who_gained(gap)]
        if not low <= 0 <= high:
            sentences.append(
                "The interval leaves out zero, but it is by time, and the test is about the "
                "average of all who were tested."
            )
        sentences.append(_what_it_would_take(gap, difference))
    return " ".join(filter(None, [*sentences, _missing_seeds(gap)]))


def _people(gap: Gap) -> str:
    return "videos" if gap.unit == "video" else "people"


def _repeats(gap: Gap) -> str:
    return "draws of the split" if gap.points_by_draw else "training seeds"


def _in_metric(gap: Gap) -> str:
    return "" if gap.metric == "accuracy" else f" in {METRIC_NAMES[gap.metric]}"


def _claim(gap: Gap) -> str:
    unit = gap.unit
    return {
        "effect": f"{unit} overlap changes {METRIC_NAMES[gap.metric]}",
        "protocols": f"the original and the {unit}-independent protocol differ{_in_metric(gap)}",
        "groups": f"seen and unseen {unit}s score differently{_in_metric(gap)}",
        "baseline": f"it scores differently from the baseline{_in_metric(gap)}",
    }[gap.kind]


def _finding(gap: Gap, difference: Difference) -> str:
    unit, up = gap.unit, difference.value > 0
    higher = f"{'higher' if up else 'lower'}{_in_metric(gap)}"
    return {
        "effect": f"{unit} overlap {'inflates' if up else 'lowers'} {METRIC_NAMES[gap.metric]}",
        "protocols": f"the original protocol scores {higher} than the {unit}-independent one",
        "groups": f"seen {unit}s score {higher} than unseen ones",
        "baseline": f"it scores {higher} than the baseline",
    }[gap.kind]


def _who_gained(gap: Gap) -> str:
    gains = gap.gains.values()
    if not gains:
        first, second = (pool.sample.signers for pool in (gap.first, gap.second))
        return f"It compares {first} {_people(gap)} with {second} others."
    gained, lost = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    tested = f"{len(gains)} {_people(gap)}{' in both test sets' if gap.kind == 'protocols' else ''}"
    return f"Of {tested}, {gained} gained and {lost} lost."


def _limits_of_finding(gap: Gap, difference: Difference, reaches_zero: bool) -> list[str]:
    one = "video" if gap.unit == "video" else "person"
    sentences = []
    if gap.kind in ("protocols", "groups"):
        sentences.append(f"This is {gap.meaning}, not the effect of overlap.")
    if difference.value * gap.points <= 0:
        sentences.append(
            f"The finding is about the average {one}, whose gap is {100 * difference.value:+.1f}; "
            f"the gap by time points the other way because of {_people(gap)} with much time."
        )
    elif reaches_zero:
        sentences.append(
            f"The interval still reaches zero because it allows for {_people(gap)} unlike any who "
            f"were tested. So the gap's direction is better known than its size."
        )
    return sentences


def _what_it_would_take(gap: Gap, difference: Difference) -> str:
    detectable = gap.detectable
    if detectable is None or detectable <= 0.1:  # as when both models give one answer all the time
        return "The scores hardly differ at all, so they do not show what could have been found."
    # No number of people finds a gap of zero, so a quarter of the detectable one stands in for it.
    wanted = max(abs(difference.value), difference.detectable / 4, 0.001)
    people, seeds = difference.needed(wanted)
    step = 10 ** max(0, len(str(people)) - 2)  # two digits are all that can be known
    who = f"about {ceil(people / step) * step:,}" if people > difference.people else "the same"
    more_seeds = f" and {seeds} {_repeats(gap)}" if seeds > len(gap.first.sample.seeds) else ""
    return (
        f"The smallest gap that this design would find four times in five is {detectable:.1f} "
        f"points; to find one of {100 * wanted:.1f} would take {who} {_people(gap)}{more_seeds}."
    )


def _missing_seeds(gap: Gap) -> str:
    seeds = min(len(pool.sample.seeds) for pool in (gap.first, gap.second))
    if seeds == 1:
        return (
            "Seeds are missing: with one training seed, the test cannot allow for luck in "
            "training. Train with seed=0,1,2."
        )
    if seeds == 2:
        return f"Seeds are missing: two {_repeats(gap)} leave the test weak. Use three or more."
    return ""
