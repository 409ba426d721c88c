"""A user's own corpus: `recordings.csv`, and labels from `labels.csv` or from ELAN tiers."""

from dataclasses import dataclass
from typing import Any

from signdet.core.errors import SigndetError
from signdet.core.recordings import LeftOut
from signdet.corpora.base import Catalogue, Corpus, Entry, Provenance
from signdet.corpora.elan_labels import labels_of
from signdet.corpora.recordings_table import media_of, read_rows
from signdet.formats.columns import partition_of, signers_by_recording, split_column
from signdet.formats.labels import WEAK_LABELS, Labels, WithoutLabels, lacking_labels, read_labels
from signdet.system.file_cache import FileCache


@dataclass(frozen=True, kw_only=True)
class CustomCorpus(Corpus):
    layout = "recordings.csv is missing"

    complete: bool = False  # whether its ELAN files are annotated to their end
    without_labels: WithoutLabels = None

    def label_settings(self) -> dict[str, Any]:
        settings = {"complete": self.complete, "not_signing": self.without_labels == "not_signing"}
        return {name: value for name, value in settings.items() if value}

    def has_sources(self) -> bool:
        return (self.folder / "recordings.csv").is_file()

    def scan(self, cache: FileCache) -> Catalogue:
        table, labels_path = self.folder / "recordings.csv", self.folder / "labels.csv"
        rows = read_rows(table)
        signers, split = signers_by_recording(rows.values()), split_column(rows.values())
        from_elan = any(row["eaf"] for row in rows.values())
        listed = {}
        if labels_path.exists() or not from_elan:
            listed = read_labels(labels_path, rows, table)

        catalogue = Catalogue(Provenance("recordings.csv" if any(signers.values()) else "none"))
        if any(own.weak for own in listed.values()):
            catalogue.remarks.append(WEAK_LABELS)
        for name, row in rows.items():
            media, partition = media_of(row), partition_of(row, split)
            try:
                labels = labels_of(row, listed.get(name), self.complete, cache)
            except SigndetError as error:
                catalogue.faults.append(LeftOut(name, f"{row.origin}: {error}"))
                continue
            if labels is None and self.without_labels != "not_signing":
                catalogue.left_out.append(LeftOut(name, "no labels"))
                continue
            labels = labels or Labels((), row.origin)
            catalogue.entries.append(
                Entry(
                    name, signers[name], labels.spans, media, row.origin, labels.origin, partition
                )
            )
        undecided = {item.recording for item in catalogue.left_out}.difference(self.excluded)
        if undecided and self.without_labels is None:
            raise lacking_labels(table, sorted(undecided), "dataset.without_labels=")
        return catalogue
