"""The options of the commands that read labels from ELAN tiers."""

from argparse import ArgumentParser

from signdet.cli.numbers import seconds


def add_tier_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--complete", action="store_true", help="time after the last annotation is not signing")
    add("--values", choices=["labels", "glosses"], help="what they are, where that is not clear")
    add(
        "--close-gaps",
        metavar="SECONDS",
        type=seconds,
        default=0.0,
        help="gaps up to this long count as signing, which turns signs into utterances",
    )
