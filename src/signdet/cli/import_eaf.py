"""Make a custom corpus from a folder of ELAN files: one recording for each participant.

A participant signs wherever one of their matching tiers has an annotation.
"""

from argparse import ArgumentTypeError
from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.files import refuse_overwrite


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name or not value:
        raise ArgumentTypeError(f"{text!r} is not PARTICIPANT=VALUE")
    return name, value


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("import-eaf", __doc__)
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path)
    add(
        "--tiers",
        metavar="PATTERN",
        action="append",
        required=True,
        help="such as 'Gloss*'; may be repeated",
    )
    add("--out", metavar="CORPUS", type=Path, required=True)
    add("--complete", action="store_true", help="time after the last annotation is not signing")
    add(
        "--crop",
        metavar="PARTICIPANT=CROP",
        type=_assignment,
        action="append",
        default=[],
        help="their part of a shared picture",
    )
    add(
        "--video",
        metavar="PARTICIPANT=PATTERN",
        type=_assignment,
        action="append",
        default=[],
        help="which of several linked videos is theirs",
    )
    add("--media", metavar="DIR", type=Path, help="where to look for videos that have moved")
    add("--force", action="store_true", help="replace the tables if they exist")
    options = parser.parse_args(arguments)
    for name in ("recordings.csv", "labels.csv"):
        refuse_overwrite(options.out / name, options.force)

    from signdet.corpora.elan_import import ElanImport, write_corpus

    crops, videos = dict(options.crop), dict(options.video)
    imported = ElanImport(
        options.folder, options.tiers, options.complete, crops, videos, options.media
    ).read()
    write_corpus(options.out, imported)
    signers = len({one.signer.casefold() for one in imported} - {""})
    print(f"{len(imported)} recording(s) of {signers} signer(s): {options.out / 'recordings.csv'}")
    return 0
