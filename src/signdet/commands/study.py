"""The jobs of `experiment=overlap`: planning them, and running them on all cores.

Unlike a sweep of Hydra's, a study looks at its corpus first. So it can choose its folds, refuse a
mistake once and at once, and spare each job the composing and the preparing.
"""

import logging
import pickle
import traceback
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.resources import files
from itertools import product
from math import ceil
from multiprocessing import parent_process
from pathlib import Path
from statistics import fmean
from time import monotonic

import psutil
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser

from signdet.config.composition import Composition, plain_config_errors, settle, with_sweep_name
from signdet.config.overrides import adapt, command_line, keys_of, option_words
from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError, explain
from signdet.core.recordings import announce_left_out
from signdet.jobs.train_and_evaluate import check, train
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.writing import now
from signdet.splits.base import signing_share
from signdet.splits.leak_check import check_split
from signdet.splits.train_only import split_of
from signdet.system.files import File, fingerprint
from signdet.system.logs import log_to_stderr, output_to
from signdet.system.memory import reuse_freed_memory
from signdet.system.process import importing_from
from signdet.system.workers import available_cores, outcomes_of
from signdet.training.fit import checked_device

log = logging.getLogger(__name__)

_FOLDS = (5, 4, 3)  # the first that the corpus allows is taken
_BYTES_FOR_A_JOB = 2**30
_JOBS_ON_A_GPU = 4
# These keys choose no config file, so jobs that differ only in them are composed together.
_REPEATS = ("seed", "split.fold", "split.overlap")


@dataclass(frozen=True)
class Job:
    config: TrainConfig
    command: str
    title: str  # the overrides that tell it from the study's other jobs
    config_dir: File | None
    corpus: bytes = b""  # pickled, so that a worker can tell that it has this one already

    @property
    def folds(self) -> int | None:
        return self.config.split.arguments.get("folds")

    @property
    def log_file(self) -> Path:
        name = f"job-{fingerprint(self.command, 8)}.log"
        return self.config.output_dir / ".sweeps" / str(self.config.sweep) / name


# A corpus keeps the features that it has read, and the process's next job needs the same.
_unpickled: Callable[[bytes], PreparedCorpus] = lru_cache(maxsize=3)(pickle.loads)


def without_joblib(overrides: Sequence[str]) -> list[str]:
    """A study does the work of Hydra's joblib launcher itself, so `n_jobs` becomes `workers`."""
    idle = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=-1")
    return [
        one.replace("hydra.launcher.n_jobs=", "workers=") for one in overrides if one not in idle
    ]


def plan(overrides: Sequence[str], config_dir: File | None, runs_here: bool) -> list[Job]:
    """The jobs, with their corpus. Their device can be checked only if the study `runs_here`."""
    preset = yaml.safe_load((files("signdet.conf") / "experiment/overlap.yaml").read_bytes())
    swept = preset["hydra"]["sweeper"]["params"]
    defaults = [f"{key}={swept[key]}" for key in ("seed", "split.overlap")]
    choices = _choices(with_sweep_name([*defaults, *overrides]))
    if set(choices.get("split", ())) - {"split=matched"}:
        raise SigndetError("experiment=overlap needs split=matched. Leave the other split out.")
    repeats = {key: choices.pop(key, []) for key in _REPEATS}
    # Each variant is composed and checked with one of its repeats.
    stand_ins = [own[-1] if own else f"{key}=0" for key, own in repeats.items()]
    variants = {}
    for words in product(*choices.values()):
        title = [word for word, own in zip(words, choices.values(), strict=True) if len(own) > 1]
        variants[tuple(title)] = one = Composition.of("train", [*words, *stand_ins], config_dir)
        config = settle(one, TrainConfig)
        _require_signers(config)
        if runs_here:
            check(config)

    corpora: dict[str, bytes] = {}
    for folds in [None] if "split.folds" in choices else _FOLDS:
        jobs = [_with_corpus(job, corpora) for job in _jobs(variants, repeats, folds)]
        try:
            _check_splits(jobs)
        except SigndetError:
            if folds in (None, _FOLDS[-1]):
                raise
        else:
            break
    return jobs


def _choices(overrides: Sequence[str]) -> dict[str, list[str]]:
    """For each key, an override for each of its values. Of two overrides, the later one counts."""
    choices = {}
    with plain_config_errors():
        for one in OverridesParser.create().parse_overrides([adapt(o, True) for o in overrides]):
            words = [str(one.input_line)]
            if one.is_sweep_override():
                words = [f"{one.get_key_element()}={own}" for own in one.sweep_string_iterator()]
            choices[one.key_or_group] = list(dict.fromkeys(words))
    return choices


def _require_signers(config: TrainConfig) -> None:
    """The split would refuse this too, but only after the features, which can take hours."""
    preparation = config.preparation(config.features)
    corpus = preparation.corpus
    if config.dataset.name == "custom" and corpus.signers is None and corpus.has_sources():
        known = {entry.signer for entry in corpus.scan(preparation.cache).entries} - {None}
        if len(known) < _FOLDS[-1]:
            raise SigndetError(
                f"{corpus.root}: has {len(known)} known signer(s), and a study of overlap needs "
                f"at least {_FOLDS[-1]}. Add signers, or their ids: `signdet signers` writes a "
                "table for dataset.signers."
            )


def _jobs(
    variants: Mapping[tuple[str, ...], Composition],
    repeats: Mapping[str, list[str]],
    folds: int | None,
) -> list[Job]:
    """The variants take turns, so that the first jobs tell how long the others will take."""
    by_variant = []
    for title, composition in variants.items():
        chosen = [f"split.folds={folds}"] if folds else []
        count = folds or composition.config.split.folds or 1
        every_fold = [f"split.fold={fold}" for fold in range(count)]
        typed = [word for word in composition.overrides if not keys_of([word]) & set(_REPEATS)]
        options = option_words(config_dir=composition.config_dir)
        for turn, words in enumerate(product(*(own or every_fold for own in repeats.values()))):
            varied = replace(composition, config=deepcopy(composition.config))
            varied.config.merge_with_dotlist([word.lstrip("+") for word in (*chosen, *words)])
            command = command_line("train", *options, *typed, *chosen, *words)
            name = " ".join([*title, *words])
            job = Job(settle(varied, TrainConfig), command, name, composition.config_dir)
            by_variant.append((turn, job))
    return [job for _, job in sorted(by_variant, key=lambda pair: pair[0])]


def _with_corpus(job: Job, corpora: dict[str, bytes]) -> Job:
    key = fingerprint([job.config.values[group] for group in ("dataset", "features", "data_dir")])
    if key not in corpora:
        corpus = job.config.preparation(job.config.features).run()
        if not 0 < signing_share(corpus.recordings) < 1 - 1e-9:
            raise SigndetError(
                "The corpus has no signing, or nothing else, so a detector has nothing to tell "
                "apart. Check its labels, or add recordings of the other class."
            )
        corpora[key] = pickle.dumps(corpus)
    return replace(job, corpus=corpora[key])


def _check_splits(jobs: Sequence[Job]) -> None:
    distinct = {(job.corpus, fingerprint(job.config.split.arguments)): job for job in jobs}
    for job in distinct.values():
        corpus, scheme = _unpickled(job.corpus), job.config.split
        split = split_of(scheme.build(), corpus.recordings)
        check_split(split, scheme.name, corpus.recordings, corpus.provenance.unit)
    announce_left_out(split.left_out)


def run_here(jobs: Sequence[Job]) -> None:
    """Run them all, and say how each one ends. If any fails, that is raised at the end."""
    workers = min(jobs[0].config.workers or _room_for_jobs(jobs[0].config), len(jobs))
    log.info("%d job(s), %d at a time. Logs: %s", len(jobs), workers, jobs[0].log_file.parent)
    failures, durations = [], []
    with outcomes_of(_run, jobs, workers) as outcomes:
        for number, (title, seconds, failure) in enumerate(outcomes, 1):
            job = f"Job {number} of {len(jobs)} ({title})"
            if failure:
                log.error("%s failed: %s", job, failure)
                failures.append(failure)
            elif seconds is None:
                log.info("%s was finished already.", job)
            else:
                durations.append(seconds)
                left = fmean(durations) * (len(jobs) - number) / workers
                log.info("%s is done.%s", job, f" About {_time(left)} left." if left else "")
    if failures:
        raise SigndetError(
            f"{len(failures)} of {len(jobs)} jobs failed. The same command repeats only those. "
            f"The first cause: {failures[0]}"
        )


def _room_for_jobs(config: TrainConfig) -> int:
    limits = [available_cores(), psutil.virtual_memory().available // _BYTES_FOR_A_JOB]
    if checked_device(config.trainer)[0].type != "cpu":
        limits.append(_JOBS_ON_A_GPU)
    return max(1, int(min(limits)))


def _run(job: Job) -> tuple[str, float | None, str]:
    """The job's title, the seconds that it took unless it was skipped, and why it failed."""
    if parent_process():
        log_to_stderr()
        reuse_freed_memory()
    began, clock = now(), monotonic()
    job.log_file.parent.mkdir(parents=True, exist_ok=True)
    with output_to(job.log_file), importing_from(job.config_dir):
        print(job.command)
        try:
            result = train(job.config, job.command, None, _unpickled(job.corpus)).result
        except (SigndetError, OSError) as error:
            return job.title, None, explain(error)
        except Exception as error:
            traceback.print_exc()
            return job.title, None, f"{error!r}. See {job.log_file}"
    return job.title, monotonic() - clock if (result.ended or began) >= began else None, ""


def _time(seconds: float) -> str:
    if seconds < 90:
        return f"{ceil(seconds)} s"
    return f"{round(seconds / 60)} min" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
