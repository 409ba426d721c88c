"""What `signdet signers` writes: the table, and a page of each signer's faces for review."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from signdet.report.pages import is_older_page, write_page
from signdet.signers.find import Signers
from signdet.signers.sources import find_sources, spread
from signdet.system.outputs import Outputs, Writer


@dataclass(frozen=True)
class SignerFiles:
    table: Path
    sheet: Path | None
    source: Path
    truth: Path | None
    force: bool

    def check(self) -> None:
        self._outputs.check(self.table, self.sheet)

    def write(self, found: Signers) -> None:
        writers: dict[Path, Writer] = {self.table: found.write}
        if self.sheet:
            writers[self.sheet] = partial(write_sheet, found=found)
        self._outputs.write(writers)

    @cached_property
    def _outputs(self) -> Outputs:
        older = [self.sheet] if self.sheet and is_older_page(self.sheet, "signers") else []
        videos = [own.path for own in find_sources(self.source).values() if own]
        inputs = [self.source, self.truth, *videos]
        return Outputs("signers", self.force, [self.table, self.sheet], inputs, older)


def write_sheet(path: Path, found: Signers) -> None:
    def portraits(name: str) -> list[str]:
        if name not in found.faces:
            return []
        gallery, people = found.galleries[name], found.faces[name]
        shown = (
            range(min(4, len(gallery.portraits)))
            if people.others
            else spread(people.main.tolist(), 1)
        )
        return [gallery.portraits[index] for index in shown]

    groups: dict[str | None, list[str]] = {}
    for name, signer in sorted(found.signer_of.items(), key=lambda item: item[1] or ""):
        groups.setdefault(signer, []).append(name)
    write_page(path, "faces.html", found=found, groups=groups, portraits=portraits)
