"""What Pal et al. 2023 report, by corpus and model, then by protocol and partition."""

from typing import NamedTuple


class Published(NamedTuple):
    accuracy: float | None = None  # per cent
    hours: float | None = None
    signers: int | None = None  # for SiW: videos
    segments: int | None = None


PUBLISHED = {
    ("dgs", "pose_lstm"): {
        ("original", "train"): Published(None, 48.90, 243),
        ("original", "dev"): Published(None, 22.92, 117),
        # The paper prints 24.33 hours, but its two parts add up to this.
        ("original", "test"): Published(87.81, 23.32, 121),
        ("original", "test_seen"): Published(89.00, 16.09, 89),
        ("original", "test_unseen"): Published(85.29, 7.23, 32),
        ("signer_independent", "train"): Published(None, 45.93, 183),
        ("signer_independent", "dev"): Published(84.9, 15.33, 64),
        ("signer_independent", "test"): Published(85.8, 15.32, 62),
    },
    ("siw", "vgg_rnn"): {
        ("original", "dev"): Published(91.4),
        ("original", "test"): Published(89.3),
        ("signer_independent", "train"): Published(None, None, 856, 113_934),
        ("signer_independent", "dev"): Published(84.6, None, 108, 13_826),
        ("signer_independent", "test"): Published(83.7, None, 107, 14_206),
    },
}


def published(dataset: str, model: str, split: str, partition: str) -> Published | None:
    protocol = "original" if split == "overlap_subset" else split
    return PUBLISHED.get((dataset, model), {}).get((protocol, partition))
