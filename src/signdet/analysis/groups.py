"""Results for each value of a column of `recordings.csv`, such as `kind`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from signdet.analysis.conditions import Pool
from signdet.analysis.gaps import Gap, on_shared_repeats
from signdet.analysis.studies import Study, natural_key
from signdet.core.errors import SigndetError, some
from signdet.formats.tables import MissingColumns, Table, column_key
from signdet.runs.run import Run

NO_VALUE = "(empty)"


@dataclass(frozen=True)
class Group:
    """The test recordings that share a value, in the pools and gaps of all studies."""

    value: str
    pools: list[Pool]
    gaps: list[Gap]


def groups_of(column: str, studies: Sequence[Study], baseline: Sequence[Gap]) -> list[Group]:
    """In the order of their values."""
    columns = {study.name: _columns(study.conditions[0].first) for study in studies}
    values = {name: own.get(column_key(column), {}) for name, own in columns.items()}
    if not any(values.values()):
        known = some(sorted({key for own in columns.values() for key in own}), 20)
        raise SigndetError(
            f"--by {column}: is no column of these test recordings, which have {known or 'none'}. "
            "You can add one to recordings.csv in the corpus's folder."
        )

    pools = defaultdict(list)
    gaps: dict[str, list[Gap]] = defaultdict(list)
    for study in studies:
        for pool in study.tests:
            for value, part in _divided(pool, values[study.name]).items():
                pools[value].append(part)
    for gap in (*(gap for study in studies for gap in study.gaps), *baseline):
        if not gap.reason:
            # Both sides have one corpus, or else the same recordings.
            own = values[gap.first.condition.study]
            firsts, seconds = _divided(gap.first, own), _divided(gap.second, own)
            for value in firsts.keys() & seconds.keys():
                gaps[value] += _comparable(replace(gap, first=firsts[value], second=seconds[value]))
    return [Group(value, pools[value], gaps[value]) for value in sorted(pools, key=natural_key)]


def _divided(pool: Pool, values: Mapping[str, str]) -> dict[str, Pool]:
    parts = pool.outcomes.groupby(lambda name: values.get(name) or NO_VALUE, level="recording")
    return {value: pool.part(outcomes) for value, outcomes in parts}


def _comparable(gap: Gap) -> list[Gap]:
    """Empty if it would measure the class mix. A baseline's seeds need not be the model's."""
    gap = gap if gap.kind == "baseline" else on_shared_repeats(gap)
    return [] if gap.reason or (gap.first.one_class and gap.metric != "accuracy") else [gap]


def _columns(run: Run) -> dict[str, dict[str, str]]:
    """By column and recording. The corpus's table comes first, since it may have been added to."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name, recording in run.recordings.items():
        for key, value in recording.columns.items():
            found[key][name] = value
    path = Path(run.result.corpus.partition(", ")[0]).expanduser() / "recordings.csv"
    if run.result.kind == "score":  # its table is that of the split
        path = Path(run.result.split_settings.get("path", ""))
    with suppress(MissingColumns):
        for row in Table(path, ["recording"]) if path.is_file() else ():
            for key in row.table.columns if row["recording"] in run.recordings else ():
                found[key][row["recording"]] = row[key]
    found["signer"] = {name: one.signer or "" for name, one in run.recordings.items()}
    found["recording"] = {name: name for name in run.recordings}
    return found
