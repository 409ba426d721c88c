"""Splits in the forms in which corpora publish them."""

import json
import re
import shlex
from pathlib import Path

import pytest

from signdet.commands.audit import audit_table
from tests.support.files import write
from tests.support.running import REPOSITORY, imported_by, rows_of

ROWS = [("01", "a", "train"), ("02", "b", "train"), ("03", "a", "test"), ("04", "c", "test")]
FLAT = [dict(zip(("clip", "who", "split"), row, strict=True)) for row in ROWS]
NAMES = ("--recording-column", "clip", "--signer-column", "who")
PER_PARTITION = ("--train", "train.csv", "--test", "test.csv")


def only(*fields, **where):
    rows = [row for row in FLAT if all(row[key] == value for key, value in where.items())]
    return [{field: row[field] for field in fields} for row in rows]


def counts(signdet, *arguments):
    """Recordings and signers of train and of test, and the test signers who are in train."""
    parts = json.loads(signdet("audit", *arguments, "--json"))["partitions"]
    sizes = [parts[name][key] for name in ("train", "test") for key in ("recordings", "signers")]
    return (*sizes, parts["test_seen"]["signers"])


def test_the_page_of_public_splits_shows_what_its_commands_print(signdet, data):
    page = (REPOSITORY / "docs/public-splits.md").read_text()
    found = []
    for block in re.findall(r"```text\n\$ signdet (.*?)```", page, re.DOTALL):
        command, *shown = block.replace("\\\n", "").splitlines()
        words = [
            next(data.glob(f"splits/*/{word}"), word) if word.endswith((".csv", ".json")) else word
            for word in shlex.split(command)
        ]

        printed = signdet(*words)

        assert set(shown) - {"..."} <= set(printed.splitlines())
        found += re.findall(r"(\d+ of \d+) test signers", printed)
    assert found == ["9 of 9", "87 of 89", "0 of 20", "0 of 6"]


JSON = {
    "flat": FLAT,
    "under a name": {"version": 1, "clips": FLAT, "glosses": [{"id": 1, "name": "x"}]},
    "nested": [{"gloss": "x", "instances": FLAT}, {"gloss": "unused", "instances": []}],
    "by signer": [{"who": who, "clips": only("clip", "split", who=who)} for who in "abc"],
    "by partition": {name: only("clip", "who", split=name) for name in ("train", "test")},
    "by gloss": {"x": FLAT[:1], "y": FLAT[1:]},
    "by id": {row["clip"]: row for row in FLAT},
    "with details": [row | {"signs": [{"start": 0}, {"start": 1}], "box": [1, 2]} for row in FLAT],
    "by column": {key: {str(n): row[key] for n, row in enumerate(FLAT)} for key in FLAT[0]},
    "as column lists": {key: [row[key] for row in FLAT] for key in FLAT[0]},
}


@pytest.mark.parametrize("form", JSON)
def test_json_is_a_table(signdet, form):
    assert counts(signdet, write("t.json", json.dumps(JSON[form])), *NAMES) == (2, 2, 2, 2, 1)


def test_json_lines_keys_as_ids_and_inner_objects(signdet):
    write("t.jsonl", "\n".join(map(json.dumps, FLAT)))
    write("t.json", json.dumps({c: {"signer": {"id": w}, "split": p} for c, w, p in ROWS}))
    options = ("--recording-column", "key", "--signer-column", "signer.id")

    assert counts(signdet, "t.jsonl", *NAMES) == (2, 2, 2, 2, 1)
    assert counts(signdet, "t.json", *options) == (2, 2, 2, 2, 1)


def test_a_json_row_without_a_signer_is_unknown_and_not_dropped():
    rows = [*FLAT, {"clip": "05", "split": "test"}, {"clip": "06", "who": None, "split": "test"}]

    audit = audit_table(write("t.json", json.dumps(rows)), columns={"signer": "who"})

    assert audit.unknown["test"].recordings == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(FLAT)[:-9], "is not valid JSON"),
        ("[" * 100_000, "is not valid JSON"),
        ('[{"clip": "1", "who": "a", "who": "b"}]', "has 'who' twice"),
        (json.dumps({"version": 1, "old": FLAT, "new": FLAT}), "has rows under old, new"),
        (json.dumps({"train": only("clip", "who"), "unseen": only("clip", "who")}), "'unseen'"),
        ("[]", "has no column"),
    ],
    ids=lambda value: value[:20],
)
def test_json_that_cannot_be_read_for_sure_is_named(signdet, text, message):
    assert message in signdet.fails("audit", write("t.json", text), *NAMES)


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("recording,signer,gloss\n", "{0},{1},x", []),
        ("name|start|end|speaker\n", "{0}|-1|-1|{1}", ["--signer-column", "speaker"]),
        ("class,user\n", "7,{1}", ["--signer-column", "user"]),
        ("class,user\n", "7,{1}", ["--signer-column", "2"]),
        ("", "{1}_{0},41", ["--signer-pattern", "(.)_"]),
        ("", "{1}_{0}", ["--signer-pattern", "(.)_"]),
        ("", "{0};1,5;{1}", ["--recording-column", "1", "--signer-column", "3"]),
        ("", "{0}.mp4 {1}", ["--signer-column", "2"]),
        ("id,label\n", "{1}_{0},x", ["--signer-pattern", "([^_]+)", "--recording-column", "id"]),
    ],
)
def test_a_table_for_each_partition(signdet, header, row, options):
    for name in ("train", "test"):
        write(f"{name}.csv", header + "".join(row.format(*r) + "\n" for r in ROWS if r[2] == name))

    assert counts(signdet, *PER_PARTITION, *options) == (2, 2, 2, 2, 1)


def test_a_first_row_that_may_be_a_header_is_data_only_when_told(signdet):
    write("train.csv", "anna_x,book\nben_x,pen\n")
    write("test.csv", "anna_y,pen\ncem_x,book\n")
    options = (*PER_PARTITION, "--signer-pattern", "(.+)_")

    assert "--no-header" in signdet.fails("audit", *options)
    assert counts(signdet, *options, "--no-header") == (2, 2, 2, 2, 1)


def test_tables_of_partitions_join_with_a_table_of_signers(signdet):
    write("train.csv", "clip,gloss\n01,x\n02,y\n")
    write("test.csv", "clip,gloss\n03,x\n04,y\n")
    write("who.json", json.dumps(only("clip", "who")))

    assert counts(signdet, *PER_PARTITION, "--signers", "who.json", *NAMES) == (2, 2, 2, 2, 1)
    assert counts(signdet, "who.json", *PER_PARTITION, *NAMES) == (2, 2, 2, 2, 1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("name|speaker\n1|a\n", [], "It has 'name', 'speaker'. Name yours with --signer-column sp"),
        ("s1_x,4\n", [], "go by number: 1 ('s1_x'), 2 ('4')"),
        ("name,x\ns1_x,4\n", ["--signer-pattern", "(.*)_"], "--recording-column name"),
        ("s1_x,4\ns2,4\n", ["--signer-pattern", "(.*)_"], "row 2: --signer-pattern"),
        ("s1_x,4\n", ["--signer-pattern", "s1"], "has no group"),
        ("s1_x,4\n", ["--signer-pattern", "(s"], "no regular expression"),
        ("Corpus 2\ns1_x,4\ns2_x,4\n", ["--signer-pattern", "(.*)_"], "Delete it if it is a title"),
        ("signer,gloss\na,x\n", ["--label-column", "word"], "--label-column gloss"),
        ("signer,signer_id\n-1,1\n-1,2\n", [], "--signer-column signer_id, or"),
    ],
)
def test_a_missing_or_doubtful_column_gets_the_option_to_type(signdet, text, options, message):
    write("train.csv", text)
    write("test.csv", text)

    assert message in signdet.fails("audit", *PER_PARTITION, *options)


def test_a_time_of_minus_one_is_none_or_the_end_of_the_recording():
    text = "recording,signer,split,start,end,seconds\na,x,train,-1,-1,3600\nb,y,test,900,-1,2700\n"

    timed = audit_table(write("t.csv", text)).partitions
    untimed = audit_table(write("t.csv", text.replace("2700", "-1"))).partitions

    assert (timed["train"].hours, timed["test"].hours, untimed["train"].hours) == (1, 0.5, None)


def test_whole_numbers_that_may_be_frames_give_no_hours_until_they_are_named():
    write("t.json", json.dumps([row | {"start": 0, "end": 1800} for row in FLAT]))
    times = {"start": "start", "end": "end"}

    assert audit_table("t.json", columns={"signer": "who"}).partitions["test"].hours is None
    assert audit_table("t.json", columns={"signer": "who", **times}).partitions["test"].hours == 1


def test_files_without_a_header_are_split_into_a_table_that_stands_by_itself(signdet):
    write("train.csv", "".join(f"s{n}_1,4\n" for n in range(5)))
    write("test.csv", "".join(f"s{n}_2,4\n" for n in range(5)))
    options = ("--signer-pattern", "(.*)_", "--label-column", 2)

    signdet("split", *PER_PARTITION, *options, "--out", "out.csv")

    assert list(rows_of("out.csv")[0]) == ["recording", "label", "signer", "split"]
    assert counts(signdet, "out.csv", "--strict") == (6, 3, 2, 1, 0)
    assert "is also an input" in signdet.fails(
        "split", *PER_PARTITION, *options, "--out", "test.csv"
    )
    assert "as CSV" in signdet.fails("split", "out.csv", "--out", "out.json")


def test_columns_are_joined_by_name_across_partitions(signdet):
    write("train.csv", "recording,signer,note\n1,a,x\n2,b,y\n")
    write("test.csv", "Signer,recording\nc,3\n")

    signdet("split", *PER_PARTITION, "--repair", "--out", "out.csv")

    assert Path("out.csv").read_text() == (
        "recording,signer,note,split\n1,a,x,train\n2,b,y,train\n3,c,,test\n"
    )


def test_a_table_whose_videos_are_absent_loads_no_decoder():
    write("t.csv", "recording,signer,split,video\n1,a,train,1/*.png\n2,b,test,2/*.png\n")

    assert imported_by("audit", "t.csv").isdisjoint({"av", "scipy", "pandas", "pydantic"})
