import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import signdet as package
from tests.support import files
from tests.support.corpora import dgs_document
from tests.support.running import BRIEF, imported_by, json_of, only_run, result_of, rows_of


def face(data, person, photograph=1):
    picture = Image.open(data / f"orl-faces/s{person:02}/{photograph:02}.pgm").resize((184, 224))
    return np.pad(np.array(picture.convert("RGB")), ((32, 32), (36, 36), (0, 0)))


def test_photographs_are_grouped_by_person_and_a_second_run_reads_the_cache(
    signdet, data, monkeypatch
):
    truth = ["recording,signer"]
    for person in range(1, 13):
        for number, path in enumerate(sorted((data / f"orl-faces/s{person:02}").iterdir())[:6]):
            files.write(f"faces/{person}-{number % 3}/{path.name}", path.read_bytes())
        truth += [f"{person}-{part},p{person}" for part in range(3) if person < 12]
    command = (
        "signers",
        "faces",
        "--out",
        "s.csv",
        "--truth",
        files.write("truth.csv", "\n".join(truth)),
    )

    assert "11 of 11 signers right" in signdet(*command, "--gallery", 2)

    monkeypatch.setattr("signdet.signers.faces._faces", lambda *_: pytest.fail("not cached"))
    tables = signdet(*command, "--gallery", 2, "--sweep", "--min-samples", 2)
    assert "Table 5" in tables and "0.36" in tables.partition("Table 6")[2]
    assert len({row["signer"] for row in rows_of("s.csv")}) == 12


def test_real_videos_at_any_depth_with_no_face_several_people_and_a_bad_file(
    signdet, data, open_page
):
    for name in ("10445", "30053", "01422", "05732"):
        files.write(
            f"videos/{name[0]}/deep/{name}.mp4", (data / f"sample/videos/{name}.mp4").read_bytes()
        )
    files.write_video("videos/<b>empty.mp4", [files.plain(9)] * 9)
    files.write_video("videos/pair.mp4", [np.hstack([face(data, 1), face(data, 2)])] * 4)
    files.write("videos/bad.mp4", "junk")

    code = signdet.run("signers", "videos", "--out", "s.csv", "--sheet", "s.html", "--gallery", 3)

    assert {row["recording"]: row["signer"][-1:] for row in rows_of("s.csv")} == {
        "01422": "1",
        "05732": "1",
        "10445": "2",
        "30053": "2",
        "<b>empty": "",
        "bad": "",
        "pair": "",
    }
    for remark in ("<b>empty: no face", "pair: several people", "bad: unreadable"):
        assert remark in signdet.out
    assert code == 1
    page = open_page(Path("s.html"))
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4 + 4
    assert "<b>empty" in page.inner_text("body")
    cache = Path(os.environ["SIGNDET_CACHE"], "computed/signdet-faces")
    assert any(cache.iterdir()) and cache.stat().st_mode & 0o077 == 0
    assert not Path(".signdet-faces").exists()


def test_the_cnn_detector_and_the_python_function(two_people):
    found = package.find_signers("faces", method="dbscan", detector="cnn", min_samples=2)

    assert found.signer_of == {"a": "signer-001", "b": "signer-001", "c": None}
    assert found.remarks == {"c": "in the garbage class"}


@pytest.fixture
def two_people(data):
    for name, person in (("a", 1), ("b", 1), ("c", 2)):
        files.write(f"faces/{name}/1.pgm", (data / f"orl-faces/s{person:02}/01.pgm").read_bytes())
    return {"a": "signer-001", "b": "signer-001", "c": "signer-002"}


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:100], lambda text: "[]", lambda text: re.sub(r"0\.0", "0.9", text)],
    ids=["cut", "emptied", "other numbers"],
)
def test_a_damaged_cache_is_rebuilt(two_people, damage):
    first = package.find_signers("faces", cache="cache", workers=1)
    entries = list(Path("cache").rglob("*.json"))
    for entry in entries:
        entry.write_text(damage(entry.read_text()))

    second = package.find_signers("faces", cache="cache", workers=1)

    assert len(entries) == 3 and second.signer_of == two_people
    assert (second.galleries["a"].signer == first.galleries["a"].signer).all()


def test_a_cache_in_a_users_folder_is_private_and_leaves_their_files_alone(signdet, two_people):
    theirs = files.write("project/.gitignore", "*.log\n")

    signdet("signers", "faces", "--out", "s.csv", "--cache", "project", "--workers", 1)

    assert theirs.read_text() == "*.log\n"
    assert Path("project/signdet-faces").stat().st_mode & 0o077 == 0


def test_python_writes_the_table_and_the_sheet_and_keeps_a_corrected_table(two_people):
    found = package.find_signers("faces", out="s.csv", sheet="s.html", workers=1)

    assert {row["recording"]: row["signer"] for row in rows_of("s.csv")} == two_people
    assert Path("s.html").read_text().count("image/jpeg") == 3
    table = files.write("s.csv", "recording,signer\na,Ann\n")
    for again in (lambda: found.write("s.csv"), lambda: package.find_signers("faces", out="s.csv")):
        with pytest.raises(package.SigndetError, match="was edited"):
            again()
    assert "Ann" in table.read_text()
    found.write("s.csv", force=True)
    assert len(rows_of("s.csv")) == 3


def test_the_table_of_other_videos_is_kept(signdet, two_people):
    shutil.copytree("faces/a", "other/z")
    package.find_signers("faces", workers=1).write("s.csv")

    assert "made from another input" in signdet.fails("signers", "other", "--out", "s.csv")
    with pytest.raises(package.SigndetError, match="made from another input"):
        package.find_signers("other", workers=1).write("s.csv")
    assert len(rows_of("s.csv")) == 3


def test_the_papers_route_from_dgs_videos_to_a_report(signdet, data):
    people = {"1": (1, 2), "2": (1, 2), "3": (3, 4), "4": (5, 6)}
    for name, pair in people.items():
        dgs_document(Path("dgs"), name, f"a{name}", f"b{name}")
        for side, person in zip(("1a1", "1b1"), pair, strict=True):
            files.write_video(
                f"dgs/videos/{name}/{name}_{side}.mp4", [face(data, person, int(name))] * 2
            )

    assert "torch" not in imported_by("signers", "dgs/videos", "--out", "signers.csv")
    signdet("train", "dataset=dgs", "dataset.root=dgs", "dataset.signers=signers.csv", *BRIEF)
    report = signdet("report", "runs")

    parts = result_of(only_run())["statistics"]["partitions"]
    assert sum(parts[name]["signers"] for name in ("train", "dev", "test")) == 6
    assert "Source of the signer ids: signers.csv" in report
    assert json_of("runs/report.json")["runs"][0]["status"] == "finished"
    assert "image/jpeg" not in Path("runs/report.html").read_text()
    shutil.copy("dgs/videos/1/1_1a1.mp4", "dgs/videos/2")
    assert "would both be recording '1_1a1'" in signdet.fails("signers", "dgs", "--out", "x.csv")


def test_without_the_extra_the_install_command_is_given(signdet, monkeypatch):
    files.write_video("videos/a.mp4", [files.plain(9)])
    monkeypatch.setattr("signdet.core.errors.find_spec", lambda name: None)

    assert 'pip install ".[faces]"' in signdet.fails("signers", "videos", "--out", "s.csv")
