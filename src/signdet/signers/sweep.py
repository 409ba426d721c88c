"""The paper's Tables 5 and 6, for the user's recordings."""

from signdet.core.text import columns, percent
from signdet.signers.clustering import by_dbscan
from signdet.signers.find import Signers
from signdet.signers.sources import spread
from signdet.signers.truth import agreement

_EPSILONS = [hundredths / 100 for hundredths in range(30, 56)]
_SMALLER_GALLERIES = (1, 5)


def sweep(found: Signers, gallery: int, min_samples: int) -> str:
    """Smaller galleries are drawn from the pictures that were read already."""

    def table(size: int) -> list[tuple[float, int, int, float | None]]:
        own = {name: found.galleries[name] for name in found.faces}
        images = [one.embeddings[spread(one.largest.tolist(), size)] for one in own.values()]
        rows = []
        for eps in _EPSILONS:
            labels = by_dbscan(images, eps, min_samples).labels.tolist()
            signer_of: dict[str, int | None] = dict.fromkeys(found.signer_of)
            signer_of |= {
                name: label for name, label in zip(own, labels, strict=True) if label >= 0
            }
            accuracy = agreement(signer_of, found.truth).accuracy if found.truth else None
            rows.append((eps, len(set(labels) - {-1}), labels.count(-1), accuracy))
        return rows

    full = table(gallery)
    by_epsilon = columns(
        ("epsilon", "signers", "videos in garbage class", "accuracy %"),
        [
            (f"{eps:.2f}", signers, garbage, percent(accuracy))
            for eps, signers, garbage, accuracy in full
        ],
    )
    by_epsilon = f"Table 6: DBSCAN by epsilon, with {gallery} gallery images\n{by_epsilon}"
    if not found.truth:
        return f"{by_epsilon}\n\nTable 5 and the accuracies need --truth."
    tables = {size: table(size) for size in _SMALLER_GALLERIES if size < gallery} | {gallery: full}
    peaks = {size: max(rows, key=lambda row: row[3] or 0) for size, rows in tables.items()}
    by_size = columns(
        ("gallery images", "peak accuracy %", "epsilon"),
        [(size, percent(row[3]), f"{row[0]:.2f}") for size, row in peaks.items()],
    )
    caveat = "A peak is chosen on the recordings that score it, and so is optimistic."
    return f"Table 5: DBSCAN by gallery size\n{by_size}\n{caveat}\n\n{by_epsilon}"
