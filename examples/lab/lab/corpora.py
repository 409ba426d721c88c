import json
from collections.abc import Iterator

from signdet import ListedCorpus, Listing


class Studio(ListedCorpus):
    """SIGNER/TAKE.pose, and beside it TAKE.json with [start, end] for each time of signing."""

    def recordings(self) -> Iterator[Listing]:
        for pose in sorted(self.folder.glob("*/*.pose")):
            signer, times = pose.parent.name, json.loads(pose.with_suffix(".json").read_bytes())
            labels = [(start, end, "signing") for start, end in times]
            yield Listing(f"{signer}-{pose.stem}", signer, labels, pose=pose)
