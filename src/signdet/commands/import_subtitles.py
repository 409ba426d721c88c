"""Make a custom corpus from videos that have .srt or .vtt files beside them.

A person counts as signing while a subtitle shows. Such labels are weak: they are often early or
late, and every output says so.
"""

from collections.abc import Sequence
from pathlib import Path

from signdet.commands.older_options import seconds, signed_seconds
from signdet.commands.options import command_parser


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("import-subtitles", __doc__)
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path)
    add("--out", metavar="CORPUS", type=Path, required=True)
    add(
        "--offset",
        metavar="SECONDS",
        type=signed_seconds,
        default=0.0,
        help="how much later than its subtitle the signing comes",
    )
    add(
        "--close-gaps",
        metavar="SECONDS",
        type=seconds,
        default=0.0,
        help="gaps between cues up to this long count as signing",
    )
    add("--language", default="", help="such as en, to choose talk.en.vtt among several")
    add("--force", action="store_true", help="replace the tables if they exist")
    options = parser.parse_args(arguments)

    from signdet.corpora.subtitle_import import SubtitleImport
    from signdet.formats.labels import WEAK_LABELS

    importer = SubtitleImport(options.folder, options.offset, options.close_gaps, options.language)
    count = importer.write(options.out, options.force)
    print(f"{count} recording(s): {options.out / 'recordings.csv'}\n{WEAK_LABELS}")
    print("Fill in the column 'signer', or let `signdet signers` find out who is who.")
    return 0
