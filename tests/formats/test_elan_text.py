from itertools import combinations, product

import pytest

from signdet.core.errors import SigndetError
from signdet.formats.elan_text import is_export, read_export
from tests.support.files import write

# Tier, participant, begin and end in milliseconds, and value.
NOTES = [
    ("Gloss", "01", 0, 2500, "HOUSE"),
    ("Gloss", "01", 61_200, 62_000, '"BIG'),
    ("Gloss", "01", 3_700_040, 3_700_960, "3"),
    ("Mund, lächelnd", "02", 1000, 2000, "a, b"),
]
FORMATS = {
    "hh:mm:ss.ms": lambda t: f"{t // 3_600_000:02}:{t // 60_000 % 60:02}:{t % 60_000 / 1000:06.3f}",
    "ss.msec": lambda t: str(t / 1000),
    "msec": str,
    "PAL": lambda t: (
        f"{t // 3_600_000:02}:{t // 60_000 % 60:02}:{t // 1000 % 60:02}:{t % 1000 // 40:02}"
    ),
}
TICKED = [one for n in (1, 2, 3, 4) for one in combinations(FORMATS, n) if one != ("PAL",)]


def times(begin, end, formats, duration):
    return [FORMATS[f](t) for t in (begin, end, end - begin)[: 2 + duration] for f in formats]


def line(before, middle, after, commas):
    if not commas:
        return "\t".join([*before, *middle, *after]) + "\n"
    before, after = (['"' + c.replace('"', '""') + '"' for c in cells] for cells in (before, after))
    return ",".join([*before, *middle, *after]) + "\n"


def notes_in(transcript):
    return [
        (tier.name, tier.participant, round(note.start * 1000), round(note.end * 1000), note.value)
        for tier in transcript.tiers.values()
        for note in tier.annotations
    ]


def test_a_row_for_each_annotation_is_read_whatever_was_ticked(tmp_path):
    for formats, duration, participants, commas in product(TICKED, *[(False, True)] * 3):
        text = "".join(
            line([tier, who][: 1 + participants], times(a, b, formats, duration), [value], commas)
            for tier, who, a, b, value in NOTES
        )
        path = write(tmp_path / ("talk.csv" if commas else "talk.txt"), text)

        assert is_export(path), text
        if formats[0] == "msec" and not (participants or duration):
            with pytest.raises(SigndetError, match="whole numbers"):  # they might be frames
                read_export(path)
            continue
        expected = [(tier, who * participants, *rest) for tier, who, *rest in NOTES]
        assert notes_in(read_export(path)) == expected, text


def test_a_column_for_each_tier_is_read_in_any_language(tmp_path):
    tiers, words = ["Gloss", "Mund, lächelnd"], ["Temps de départ", "temps de fin", "Durée"]
    for formats, duration, commas in product(TICKED, *[(False, True)] * 2):
        headings = [f"{word} - {one}" for word in words[: 2 + duration] for one in formats]
        text = line([*headings, *tiers], [], [], commas) + "".join(
            line([], times(a, b, formats, duration), [value * (t == tier) for t in tiers], commas)
            for tier, _, a, b, value in NOTES
        )
        path = write(tmp_path / "talk.txt", text)

        assert is_export(path), text
        assert notes_in(read_export(path)) == [(t, "", *rest) for t, _, *rest in NOTES], text


@pytest.mark.parametrize(
    "saved",
    [
        "Gloss\tp1\t1.0\t2.5\t1.5\tHOUSE\r\n\r\n".encode("utf-16"),
        "\ufeffGloss\tp1\t1\t2,5\t1,5\tHOUSE\t\t\r",  # through a spreadsheet
        '"#file:///v/talk.mp4 -- offset: 0, duration: 9.0"\n\nGloss\tp1\t1.0\t2.5\tHOUSE\n',
        "Gloss\tp1\t1.0\t2.5\tHOUSE [a12]\ta building\nconfidence-signing\t\t1.0\t2.5\t0.9\n",
    ],
)
def test_other_ways_of_saving_give_the_same_annotation(tmp_path, saved):
    assert is_export(path := write(tmp_path / "talk.txt", saved))
    assert notes_in(read_export(path)) == [("Gloss", "p1", 1000, 2500, "HOUSE")]


@pytest.mark.parametrize(
    "text",
    [
        "G\t\t1.0\t2.0\tX\ta.eaf\tC:\\d\\a.eaf\nG\t\t3.0\t4.0\t\tb.eaf\tC:\\d\\b.eaf\n",
        '"#a.eaf"\nG\t\t1.0\t2.0\tX\n\n"#/d/b.eaf"\nG\t\t3.0\t4.0\t\n',
        "Begin Time - msec\tEnd Time - msec\tG\tFile\n1000\t2000\tX\ta.eaf\n3000\t4000\tY\tb.eaf",
    ],
)
def test_an_export_of_several_files_is_refused(tmp_path, text):
    path = write(tmp_path / "all.txt", text)

    assert is_export(path)
    with pytest.raises(SigndetError, match="export of multiple files"):
        read_export(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("G\tp\t00:00:01:05\t00:00:02:10\tX", "a begin and an end"),  # frames at an unknown rate
        ("G\tp\t5.0\t1.5\tX", "a begin and an end"),  # the begin and the duration
        ("Begin Time - ss.msec\tDuration - ss.msec\tG\n1.0\t2.0\tX", "a begin and an end"),
        ("G\tp\t1.0\t2.0\tX\nG\tp\t3.0\tlater\tX", "line 2: does not show"),
        ("G\tp\t1\t20\tX", "whole numbers"),
        ("250\t900\tsigning", "whole numbers"),
        ("signing\t250\t900", "whole numbers"),
        ('"#file:///talk.mp4 -- offset: 1500"\nG\tp\t1.0\t2.0\tX', "line 1: its video has an off"),
        ("Begin Time - msec\tEnd Time - msec\tA\tB\n0\t900\t\t", "line 2: has an annotation with"),
    ],
)
def test_an_export_that_leaves_its_times_or_tiers_open_is_refused(tmp_path, text, message):
    with pytest.raises(SigndetError, match=message):
        read_export(write(tmp_path / "talk.txt", text))
