"""Make a custom corpus from a folder of ELAN files: one recording for each participant.

A participant signs wherever one of their matching tiers has an annotation. Where a tier's values
are signing, not signing or speaking, they are the labels.
"""

from argparse import ArgumentTypeError
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from signdet.commands.older_options import add_tier_options
from signdet.commands.options import command_parser


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name or not value:
        raise ArgumentTypeError(f"{text!r} is not PARTICIPANT=VALUE")
    return name, value


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("import-eaf", __doc__)
    add = parser.add_argument
    add_repeated = partial(add, action="append", default=[])
    add_assignments = partial(add_repeated, type=_assignment)
    add("folder", metavar="DIR", type=Path)
    add_repeated(
        "--tiers", metavar="PATTERN", required=True, help="such as 'Gloss*'; may be repeated"
    )
    add("--out", metavar="CORPUS", type=Path, required=True)
    add_tier_options(parser)
    add(
        "--without-labels",
        choices=["not_signing", "leave_out"],
        help="what it means if a participant's tiers are empty",
    )
    add("--one-signer", action="store_true", help="tiers without a PARTICIPANT are one person's")
    add_assignments("--crop", metavar="PARTICIPANT=CROP", help="their part of a shared picture")
    add_assignments(
        "--video", metavar="PARTICIPANT=PATTERN", help="which of several linked videos is theirs"
    )
    add("--media", metavar="DIR", type=Path, help="where to look for videos that have moved")
    add("--force", action="store_true", help="replace the tables if they exist")
    options = parser.parse_args(arguments)

    from signdet.corpora.elan_import import ElanImport

    imported = ElanImport(
        options.folder,
        options.tiers,
        complete=options.complete,
        crops=options.crop,
        videos=options.video,
        media=options.media,
        values=options.values or "",
        without_labels=options.without_labels or "",
        one_signer=options.one_signer,
        longest_gap=options.close_gaps,
    ).write(options.out, options.force)
    signers = len({one.signer.casefold() for one in imported} - {""})
    print(f"{len(imported)} recording(s) of {signers} signer(s): {options.out / 'recordings.csv'}")
    return 0
