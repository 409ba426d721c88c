"""Grouping runs into conditions and studies, naming those, and what each study answers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from signdet.analysis.conditions import Condition, Pool, Replicate, by_repeat, split_settings_of
from signdet.analysis.gaps import Gap, on_shared_repeats, overlap_gaps, series_of
from signdet.analysis.outcomes import recording_scores
from signdet.analysis.verdict import verdict
from signdet.core.errors import SigndetError
from signdet.core.text import marked
from signdet.evaluation.counts import Metric
from signdet.runs.result import Result
from signdet.runs.run import Run
from signdet.system.files import fingerprint

_SPLIT_ORDER = ("original", "overlap_subset", "signer_independent", "matched")
_SAME_IN_A_STUDY = ("kind", "model", "settings", "synthetic", "unit", "data")
_WORST_RECORDINGS = 10
_NOT_FINISHED = {
    "failed": ("failed", "failed"),
    "running": ("unfinished", "still running, or killed"),
    "debug": ("debug", "a debug run, which is no result"),
}
_NO_SCORES = "a downloaded detector, which has no scores; `signdet evaluate` gives it some"


@dataclass
class Study:
    """Conditions that differ in nothing but the split."""

    conditions: list[Condition]
    metric: Metric  # what its intervals and gaps are taken in
    name: str = ""

    @property
    def result(self) -> Result:
        return self.conditions[0].result

    @property
    def is_trial(self) -> bool:
        """Whether it is a trial of a search, which is scored on dev alone."""
        return "test" not in self.result.partitions

    @cached_property
    def pools(self) -> list[Pool]:
        return [c.pool(name) for c in self.conditions for name in c.result.partitions]

    @property
    def scored(self) -> list[Pool]:
        return [pool for pool in self.pools if not pool.empty]

    @property
    def tests(self) -> list[Pool]:
        """The scored pools of test, and of its seen and unseen signers."""
        return [pool for pool in self.scored if pool.partition != "dev"]

    @property
    def whole_tests(self) -> list[Pool]:
        return [pool for pool in self.scored if pool.partition == "test"]

    @cached_property
    def gaps(self) -> list[Gap]:
        return overlap_gaps(self.conditions, self.metric)

    @cached_property
    def dev_gaps(self) -> list[Gap]:
        """The gaps between two conditions once more, on their dev sets."""

        def dev(pool: Pool) -> Pool:
            return pool.condition.pool("dev").only(pool.counts)

        taken = (gap for gap in self.gaps if not gap.reason and gap.kind != "groups")
        on_dev = (replace(gap, first=dev(gap.first), second=dev(gap.second)) for gap in taken)
        return [gap for gap in map(on_shared_repeats, on_dev) if not gap.reason]

    def curves(self, setting: str) -> list[dict[Pool, float]]:
        """Test sets by their level of this setting, on the draws and folds that all levels have."""
        curves = []
        for levels in series_of(self.conditions, setting):
            pools = {condition.pool(): level for condition, level in levels.items()}
            places = [{(key.draw, key.fold) for key in pool.counts} for pool in pools]
            if shared := set.intersection(*places):
                keys = {key for c in levels for key in c.runs if (key.draw, key.fold) in shared}
                curves.append({pool.only(keys): level for pool, level in pools.items()})
        return curves

    @cached_property
    def worst_recordings(self) -> list[dict[Any, Any]]:
        """Of all folds, each with the `pool` in which it did worst. Of equals, the longer first."""
        pools = [pool for pool in self.whole_tests if not pool.outcomes.empty]
        if not pools:
            return []
        scores = pd.concat(recording_scores(pool.outcomes).assign(pool=pool) for pool in pools)
        ranked = scores.sort_values(["accuracy", "seconds"], ascending=[True, False])
        return ranked.drop_duplicates("recording").head(_WORST_RECORDINGS).to_dict("records")

    @property
    def time_notes(self) -> list[str]:
        """A sentence for each test set with much time that is unscored or shows nobody."""
        return [f"{one.name}, test: {one.time_note}." for one in self.whole_tests if one.time_note]

    @property
    def main_gap(self) -> Gap | None:
        """The one that says most about leakage, among those that could be taken."""
        return next((gap for gap in self.gaps if not gap.reason), None)

    @property
    def answer(self) -> str:
        """The report's opening: how much of the score is leakage, by the main gap."""
        name, gap = self.name, self.main_gap
        if gap is None:
            why = self.gaps[0].reason if self.gaps else "no two conditions differ in overlap alone"
            return f"On {name}, the data cannot tell how much of the score is leakage: {why}."
        if (rivals := sum(not one.reason and one.kind == gap.kind for one in self.gaps)) > 1:
            name += f" ({gap.first.name}, the first of {rivals} such comparisons)"
        return answer_on(name, gap)


def answer_on(name: str, gap: Gap) -> str:
    """The verdict, and then a line for each caveat to which its star points."""
    sentences = filter(None, [f"On {name}, {verdict(gap)}", gap.same_video])
    return "\n".join([" ".join(sentences), *(f"* {text}" for text in gap.caveats)])


class Unused(NamedTuple):
    """A run that is in no condition."""

    folder: Path
    status: str
    reason: str


def studies_of(runs: Iterable[Run], metric: Metric) -> tuple[list[Study], list[Unused]]:
    """The studies that the runs form, and the runs that are in none."""
    unused = []
    by_study: dict[str, dict[str, dict[Replicate, Run]]] = defaultdict(lambda: defaultdict(dict))
    for run in sorted(map(_as_fold, runs), key=lambda run: run.result.started, reverse=True):
        if unusable := _unusable(run):
            unused.append(unusable)
            continue
        result = run.result
        shared = [corpus_of(result), *(getattr(result, key) for key in _SAME_IN_A_STUDY)]
        by_split = by_study[fingerprint(shared)]
        replicates = by_split[fingerprint([result.split, split_settings_of(result)])]
        newest = replicates.setdefault(Replicate.of(result), run)
        if newest is not run:
            reason = f"the same settings and seed as {newest.folder.name}, which is newer"
            unused.append(Unused(run.folder, "repeated", reason))

    studies = []
    for by_split in by_study.values():
        for replicates in by_split.values():
            unused += _remove_incomplete(replicates)
        studies.append(Study([Condition(replicates) for replicates in by_split.values()], metric))
    for study in studies:
        study.name = _study_name(study.result, [other.result for other in studies])
        _name_conditions(study)
    return sorted(studies, key=lambda study: study.name), unused


def corpus_of(result: Result) -> tuple[str, str]:
    """What tells corpora apart. A user's corpus stays the same when its folder is renamed."""
    return result.settings.get("dataset.name", result.dataset), result.corpus_fingerprint


def _as_fold(run: Run) -> Run:
    """The evaluation of one fold's model, as that fold of the evaluation of them all."""
    settings, split = dict(run.result.settings), dict(run.result.split_settings)
    trained = {key: settings.get(f"trained.split.{key}") for key in ("folds", "fold")}
    if not trained["folds"] or (split.get("folds") and split["fold"] != trained["fold"]):
        return run
    del settings["trained.split.fold"], settings["trained.fingerprint"]
    if not split.get("folds"):
        split |= trained
    if "split.path=" not in run.result.command:  # then each model has its own run's split.csv
        split.pop("path", None)
    return replace(run, result=replace(run.result, settings=settings, split_settings=split))


def _unusable(run: Run) -> Unused | None:
    if not run.finished:
        status, reason = _NOT_FINISHED[run.result.status]
        return Unused(run.folder, status, run.result.error or reason)
    if not run.result.partitions:
        return Unused(run.folder, "unscored", _NO_SCORES)
    try:
        run.refuse_false_independence()
    except SigndetError as error:
        return Unused(run.folder, "leaking", str(error))
    return None


def _remove_incomplete(runs: dict[Replicate, Run]) -> list[Unused]:
    """Take out each repeat that has other folds, and so tests another part of the corpus."""
    folds = {keys[0].repeat: [key.fold for key in keys] for keys in by_repeat(runs)}
    fullest = max(folds.values(), key=len)
    several_draws = len({key.draw for key in runs}) > 1
    removed = []
    for key in [key for key in runs if folds[key.repeat] != fullest]:
        repeat = f"seed {key.seed}" + (f" of split.seed={key.draw}" if several_draws else "")
        reason = f"{repeat} has the folds {folds[key.repeat]}, and the pooled seeds {fullest}"
        removed.append(Unused(runs.pop(key).folder, "incomplete", reason))
    return removed


def is_users_class(target: str | None) -> bool:
    """A run stores our classes by their name alone, and all others with their module."""
    return target is not None and "." in target


def named_by_class(result: Result) -> Result:
    """The result, with a user's class under its own name where it has taken the place of ours.

    A part is named after its YAML file, so `model._target_=mine.Net` leaves the name `pose_lstm`.
    """

    def name_of(group: str, name: str, target: str | None) -> str:
        if target and is_users_class(target):
            return target if (files("signdet.conf") / group / f"{name}.yaml").is_file() else name
        return name

    settings = dict(result.settings)
    for group in ("model", "features", "dataset"):
        for part in (group, f"trained.{group}"):
            if name := settings.get(f"{part}.name"):
                settings[f"{part}.name"] = name_of(group, name, settings.get(f"{part}._target_"))
    if trained_on := settings.get("trained_on"):  # as in "demo (synthetic) original"
        words = trained_on.split(" ")
        words[0] = name_of("dataset", words[0], settings.get("trained.dataset._target_"))
        words[-1] = name_of("split", words[-1], settings.get("trained.split._target_"))
        settings["trained_on"] = " ".join(words)
    return replace(
        result,
        settings=settings,
        model=name_of("model", result.model, _of_training(result, "model._target_")),
        dataset=name_of("dataset", result.dataset, settings.get("dataset._target_")),
        split=name_of("split", result.split, result.split_settings.get("_target_")),
    )


def _of_training(result: Result, key: str) -> Any:
    """A setting with which the model was trained, which for `evaluate` was in an earlier run."""
    return result.settings.get(f"trained.{key}", result.settings.get(key))


def _study_name(result: Result, everyone: Sequence[Result]) -> str:
    """The corpus, the model, and what sets the study apart from others of the same two."""
    peers = [other for other in everyone if _family(other) == _family(result)]
    parts = [marked(result.dataset, result.synthetic), result.model]
    if trained_on := result.settings.get("trained_on"):
        parts.append(f"trained on {trained_on}")
    if start := result.settings.get("init_from"):
        parts.append(f"fine-tuned from {start}")

    # Without this, our model on a user's features would pass for the model that readers know.
    users_model, users_features = (
        is_users_class(_of_training(result, f"{group}._target_")) for group in ("model", "features")
    )
    name_features = users_features and not users_model
    for key, value in result.settings.items():
        differs = _tells_apart(key, result.settings, [peer.settings for peer in peers])
        named = name_features and key.removeprefix("trained.") == "features.name"
        if named or (differs and key not in ("trained_on", "init_from")):
            shown = str(value)[:6] if key.endswith(".code") else value
            parts.append(f"{key.removesuffix('._target_')}={shown}")

    same_settings = [peer for peer in peers if peer.settings == result.settings]
    places = "/".join(Path(place).name for place in result.corpus.split(", "))
    for index, title in enumerate((f"data {places}", "weights")):
        digest = result.data[index]
        if digest and any(peer.data[index] != digest for peer in same_settings):
            parts.append(f"{title} {digest[:6]}")
    return ", ".join(parts)


def _family(result: Result) -> tuple[object, ...]:
    return result.dataset, result.model, result.kind, "test" in result.partitions


def _tells_apart(key: str, settings: Mapping[str, Any], peers: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a peer differs in this setting. A class counts only where the parts share a name."""
    if key.endswith("._target_"):
        name = key.replace("._target_", ".name")
        peers = [peer for peer in peers if peer.get(name) == settings.get(name)]
    return any(key not in peer or peer[key] != settings[key] for peer in peers)


def _name_conditions(study: Study) -> None:
    """Name each by its split and by the split's settings that vary, and put them in order."""
    seeded = [c for c in study.conditions if "seed" in c.result.split_settings]
    lone_draws = {c.draws[0] for c in seeded if len(c.draws) == 1}
    for condition in study.conditions:
        settings, result = condition.split_settings, condition.result
        parts = [result.split]
        if result.unit == "video" and result.split == "signer_independent":
            parts = ["video-independent"]
        if "overlap" in settings:
            parts.append(f"overlap {settings['overlap']:g}")
        parts += condition.extent
        if len(lone_draws) > 1 and len(condition.draws) == 1 and "seed" in result.split_settings:
            parts.append(f"split.seed={condition.draws[0]}")
        for key, value in settings.items():
            # A run of the same scheme that lacks the setting has it switched off.
            others = (
                other.split_settings.get(key, None if other.result.split == result.split else value)
                for other in study.conditions
            )
            named = key in ("overlap", "folds", "by_overlap")
            if not named and value is not None and any(other != value for other in others):
                parts.append(f"split.{key}={value}")
        condition.name, condition.study = ", ".join(parts), study.name
    rank = {split: rank for rank, split in enumerate(_SPLIT_ORDER)}
    study.conditions.sort(key=lambda c: (rank.get(c.result.split, len(rank)), natural_key(c.name)))


def natural_key(name: str) -> list[str | float]:
    """For sorting, so that 20 comes before 100."""
    parts = re.split(r"(\d+(?:\.\d+)?)", name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]
