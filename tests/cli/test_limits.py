"""Input past a limit is refused by a process that has little memory and little processor time."""

import gzip
import json
import resource
import struct
from pathlib import Path

import pytest

from tests.support import files
from tests.support.corpora import custom_corpus, dgs_document
from tests.support.running import finish, start

CUSTOM, DGS = (("prepare", f"dataset={name}", "dataset.root=corpus") for name in ("custom", "dgs"))


def many_rows():
    return "audit", files.write("t.csv", "recording,signer,split\n" + "a,b,dev\n" * 5_100_000)


def endless_line():
    return "audit", files.write("t.csv", "a" * 5_000_000)


def archive(packed):
    dgs_document(Path("corpus"), "1", "a", "b")
    files.write("corpus/openpose/1_openpose.json.gz", packed)
    return DGS


def bomb():
    frames = gzip.compress(b'"1": {"people": [' + b" " * 2**19 + b"]},")
    return archive(gzip.compress(b'[{"camera": "c", "frames": {') + frames * 20_000)


def endless_frame():
    return archive(gzip.compress(b'[{"camera": "a1", "frames": {"1": {' + b" " * 2**26))


def far_frame(number):
    wrapper = [{"camera": "a1", "frames": {number: files.openpose_frame(files.skeleton()[0])}}]
    return lambda: archive(gzip.compress(json.dumps(wrapper).encode()))


def promised_frames():
    path = custom_corpus() / "poses/0.pose"
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<fI", 25, 50), struct.pack("<fI", 25, 2**32 - 1))
    )
    return CUSTOM


def entities():
    chain = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    files.write("elan/a.eaf", f'<!DOCTYPE d [<!ENTITY e0 "x">{chain}]><d>&e12;</d>')
    return "import-eaf", "elan", "--tiers", "*", "--out", "out"


def scored(seconds, rows=1, labels="l.csv"):
    def make():
        lines = "".join(f"r{n},x,{seconds},test\n" for n in range(rows))
        files.write("t.csv", f"recording,signer,seconds,split\n{lines}")
        files.write("l.csv", "recording,start,end,label\nr0,0,5,signing\n")
        files.write("l.jsonl", '{"id": "r0", "signer": "x", "duration": 1e12, "spans": []}')
        return "score", "l.csv", "--labels", labels, "--table", "t.csv", "--out", "run"

    return make


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (many_rows, "limit of 5,000,000 rows"),
        (endless_line, "line past the limit"),
        (bomb, "unpacks past the limit"),
        (endless_frame, "limit of 1 MiB"),
        (far_frame("999999999999"), "limit of 10,000,000"),
        (far_frame("9000000"), "24 hours"),
        (promised_frames, "promises 4294967295 frames"),
        (entities, "XML entities"),
        (scored(1e12), "limit of 24 hours"),
        (scored(9, labels="l.jsonl"), "limit of 24 hours"),
        (scored(80_000, rows=100), "limit of 2,000"),
    ],
)
def test_input_past_a_limit_is_refused(make, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    output = finish(start(*make(), preexec_fn=cap), 1)

    assert message in output and "Traceback" not in output
