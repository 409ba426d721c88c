"""A page of each signer's faces, for review."""

from pathlib import Path

from signdet.pages import write_page
from signdet.signers.find import Signers
from signdet.signers.sources import spread


def write_sheet(path: Path, found: Signers) -> None:
    def portraits(name: str) -> list[str]:
        if name not in found.casts:
            return []
        gallery, cast = found.galleries[name], found.casts[name]
        shown = (
            range(min(4, len(gallery.portraits))) if cast.others else spread(cast.main.tolist(), 1)
        )
        return [gallery.portraits[index] for index in shown]

    groups: dict[str | None, list[str]] = {}
    for name, signer in sorted(found.signer_of.items(), key=lambda item: item[1] or ""):
        groups.setdefault(signer, []).append(name)
    write_page(path, "signers/sheet.html", found=found, groups=groups, portraits=portraits)
