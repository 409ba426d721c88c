"""A page of each signer's faces, on which a user reviews what `signdet signers` found."""

from pathlib import Path

from signdet.report.pages import write_page
from signdet.signers.find import Signers
from signdet.signers.sources import spread


def write_sheet(path: Path, found: Signers) -> None:
    def portraits(name: str) -> list[str]:
        if name not in found.faces:
            return []
        gallery, people = found.galleries[name], found.faces[name]
        if people.others:
            return list(gallery.portraits[:4])
        return [gallery.portraits[index] for index in spread(people.main.tolist(), 1)]

    groups: dict[str | None, list[str]] = {}
    for name, signer in sorted(found.signer_of.items(), key=lambda item: item[1] or ""):
        groups.setdefault(signer, []).append(name)
    write_page(path, "faces.html", found=found, groups=groups, portraits=portraits)
