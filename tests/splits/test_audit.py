import json
import re
from pathlib import Path

import pytest

from tests.support.files import write
from tests.support.running import result_of

INDEPENDENT = "recording,signer,split,talk\na,x,train,1\nb,y,val,2\nc,z,test,1\n"


@pytest.mark.parametrize("as_lists", [False, True])
def test_the_dgs_split_has_its_known_overlap(signdet, data, as_lists):
    table = data / "dgs/videos.csv"
    lists = [
        w
        for name in ("train", "dev", "test")
        for w in (f"--{name}", data / f"dgs/split/{name}.txt")
    ]

    audit = json.loads(
        signdet("audit", *([*lists, "--signers"] if as_lists else []), table, "--json")
    )

    found = {
        name: (p["recordings"], round(p["hours"], 2), p["signers"])
        for name, p in audit["partitions"].items()
    }
    assert found == {
        "train": (307, 48.82, 258),
        "dev": (153, 22.92, 126),
        "test": (153, 23.33, 127),
        "test_seen": (121, 16.17, 95),
        "test_unseen": (32, 7.16, 32),
    }
    assert [overlap["signers"] for overlap in audit["overlaps"]] == [94, 95, 1, 1]


def test_the_venn_diagram_counts_each_region(signdet, data):
    signdet("audit", data / "dgs/videos.csv", "--plot", "venn.svg")

    numbers = re.findall(r">(\d+)</text>", Path("venn.svg").read_text())

    # Only train: 258 - 94 - 95 + 1; only dev: 126 - 94 - 1 + 1; only test: 127 - 95 - 1 + 1.
    assert numbers == ["70", "32", "32", "93", "94", "0", "1"]


@pytest.mark.parametrize(
    ("more", "options", "verdict"),
    [
        ("d,X,test\n", [], "The partitions overlap"),
        ("d,,test\n", [], "Cannot tell"),
        ("", ["--together", "Talk"], "The partitions overlap"),
    ],
)
def test_strict_fails_on_overlap_and_when_it_cannot_tell(signdet, more, options, verdict):
    assert "are independent" in signdet("audit", write("t.csv", INDEPENDENT), "--strict")

    write("t.csv", INDEPENDENT + more)

    assert verdict in signdet("audit", "t.csv", *options)
    assert verdict in signdet.fails("audit", "t.csv", "--strict", *options)


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [("7", "7.0", "overlap"), ("NA", "na", "overlap"), ("1.1", "1.10", "are independent")],
)
def test_values_that_belong_together_are_compared_like_labels(signdet, one, other, verdict):
    write("t.csv", f"signer,split,talk\nx,train,{one}\ny,test,{other}\n")

    assert f"The partitions {verdict}" in signdet("audit", "t.csv", "--together", "talk")


def test_unseen_is_not_certain_while_train_has_unknown_signers(signdet):
    assert "not certain" not in signdet("audit", write("t.csv", INDEPENDENT))

    output = signdet("audit", write("t.csv", INDEPENDENT + "d,,train\n"))

    assert "test_unseen is not certain: its signers may be in the 1 recording(s)" in output


def test_time_in_two_partitions_is_found_and_counted_once_in_each(signdet):
    write(
        "t.csv",
        "clip;from;to;set\na;0;3600;train\na;1800;3600;train\na;2700;7200;test\nb;0;360;test\n",
    )
    write("who.csv", "recording,signer\nb,y\n")
    names = {"recording": "clip", "start": "from", "end": "to", "split": "set"}
    options = [word for ours, theirs in names.items() for word in (f"--{ours}-column", theirs)]

    audit = json.loads(signdet("audit", "t.csv", "--signers", "who.csv", "--json", *options))

    assert audit["partitions"]["train"] == {"recordings": 1, "signers": 0, "hours": 1}
    assert (audit["overlaps"][0]["hours"], audit["overlaps"][0]["signers"]) == (0.25, 0)
    assert audit["partitions"]["test_unseen"]["hours"] == 0.1
    assert audit["unknown"]["test"]["hours"] == 1.25


def test_a_runs_split_is_audited_as_the_run_recorded_it(signdet, demo_run):
    audit = json.loads(signdet("audit", demo_run / "split.csv", "--json"))

    assert audit["overlaps"] == result_of(demo_run)["statistics"]["overlaps"]
    assert audit["partitions"]["test"]["hours"] == pytest.approx(14 * 6 / 3600)


def test_times_in_milliseconds_are_refused(signdet):
    write("t.csv", "recording,signer,seconds,split\na,x,336800,train\nb,y,9000000,test\n")

    assert "Give times in seconds" in signdet.fails("audit", "t.csv")


def test_lists_alone_show_shared_recordings_and_cannot_tell_about_signers(signdet):
    lists = ("--train", write("a.txt", "1\n2\n"), "--test", write("b.txt", "3\n"))
    assert "Cannot tell" in signdet.fails("audit", *lists, "--strict")

    write("b.txt", "2\n3\n")
    assert "share the same time of 1 recording(s)" in signdet("audit", *lists)
