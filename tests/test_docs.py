"""The docs' commands, run as they are written. Training is only made shorter."""

import glob
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from signdet import load
from signdet.formats.elan import read_eaf
from tests.support import files, videos
from tests.support.arrays import write_array_corpus
from tests.support.corpora import custom_corpus, dgs_document
from tests.support.reviewing import Reviewer
from tests.support.running import (
    BRIEF,
    REPOSITORY,
    SMALL_DEMO,
    json_of,
    needs_mediapipe,
    only_run,
    result_of,
    rows_of,
    runs_in,
)

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


@pytest.fixture
def follow(signdet):
    def run(page):
        text = (REPOSITORY / f"docs/{page}.md").read_text()
        for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
            words = [path for word in shlex.split(line)[1:] for path in glob.glob(word) or [word]]
            if words[0] == "train":
                words += BRIEF if "dataset=" in line else (*BRIEF, *SMALL_DEMO)
            if "experiment=overlap" in words:
                words += ["seed=0", "split.folds=3"]
            if words[0] == "teach":
                words += ["datamodule.min_steps=5"]
            if words[0] == "review":  # it would wait for a person
                Reviewer(words[1])("story", "check")
            else:
                signdet(*words)

    return run


def test_own_model(follow):
    shutil.copytree(REPOSITORY / "examples/own_model", "mine")
    files.write_pose("clip.pose", files.skeleton())

    follow("own-model")

    assert Path("runs/mine/report-files/baseline.tex").exists()
    assert len(json_of("clip.json")["probabilities"]) == 50


def test_own_features(follow):
    write_array_corpus("corpus")
    shutil.copy("corpus/a.npy", "talk1.npy")

    follow("own-features")

    assert [result_of(run)["partitions"]["test"]["accuracy"] > 0.8 for run in runs_in("runs")] == [
        True
    ] * 2
    assert len(json_of("talk1.json")["probabilities"]) == 125


def test_other_corpus(follow):
    custom_corpus()
    for name in "12":
        dgs_document(Path("dgs"), name, f"a{name}", f"b{name}")

    follow("evaluate")

    # All six recordings are tested. Each has 50 frames, of which 10 to 29 are signing.
    (evaluated,) = (run for run in runs_in("runs") if result_of(run)["kind"] == "evaluate")
    (trained,) = (run for run in runs_in("runs") if result_of(run)["kind"] == "train")
    found = [load(trained)(path).probabilities >= 0.5 for path in Path("corpus/poses").iterdir()]
    signing = (np.arange(50) >= 10) & (np.arange(50) < 30)
    (reported,) = json_of("runs/across/report.json")["conditions"]
    assert reported["accuracy"] == pytest.approx(np.mean(np.array(found) == signing))
    assert (reported["signers"], result_of(evaluated)["dataset"]) == (6, "corpus")


@needs_mediapipe
def test_elan_corpus(follow, data):
    for name in ("30053", "21328", "08592"):
        files.write(f"elan/{name}.mp4", (data / f"sample/videos/{name}.mp4").read_bytes())
        files.write_eaf(
            f"elan/{name}.eaf", {"Gloss": (f"p{name}", [(0.2, 0.6)])}, [(f"{name}.mp4", 0)]
        )

    follow("elan-corpus")

    test = result_of(only_run())["partitions"]["test"]
    assert test["hours"] * 3600 * test["signing_share"] == pytest.approx(0.4, abs=0.04)


@needs_mediapipe
def test_the_tutorial_on_marking_signing(follow, data):
    for name in ("talk", "annotated/talk"):
        files.write(f"{name}.mp4", (data / "sample/videos/01558.mp4").read_bytes())
    shutil.copy(data / "sample/videos/08592.mp4", files.write("archive/story.mp4", ""))
    videos.call(Path("call.mp4"), data, (videos.SPEAKER, videos.SIGNER))
    for name in ("talk", "annotated/talk"):
        glosses = {"Gloss": ("Anna", [(0.1, 0.4), (0.6, 1.1)])}
        files.write_eaf(f"{name}.eaf", glosses, [("talk.mp4", 0)])

    follow("tutorials/mark-signing")

    tiers = read_eaf(Path("talk.eaf")).tiers
    assert list(tiers) == ["Gloss", "signing"] and tiers["signing"].stretches
    call = read_eaf(Path("call.eaf")).tiers
    assert list(call) == ["signing-person-1", "signing-person-2"]
    assert not call["signing-person-1"].stretches and call["signing-person-2"].stretches
    (span,) = rows_of("found/spans.csv")
    assert span["decision"] == "kept" and Path(span["clip"]).is_file()
    assert result_of("check")["partitions"]["test"]["hours"] * 3600 == pytest.approx(1.1 - 0.1)


def test_the_tutorial_on_signer_overlap(follow):
    root = custom_corpus(names=[f"r{number}" for number in range(24)])
    rows = "".join(f"r{number},s{number // 2},poses/{number}.pose\n" for number in range(24))
    files.write(root / "recordings.csv", f"recording,signer,pose\n{rows}")

    follow("tutorials/study-overlap")

    assert (len(runs_in("study")), len(runs_in("mine"))) == (6, 8)
    right, hours = [0, 0], [0, 0]
    for result in map(result_of, runs_in("study")):
        test = result["partitions"]["test"]
        right[int(result["overlap"])] += test["accuracy"] * test["hours"]
        hours[int(result["overlap"])] += test["hours"]
    (gap,) = json_of("study/report.json")["gaps"]
    assert gap["points"] == pytest.approx(100 * (right[1] / hours[1] - right[0] / hours[0]))
    assert len({gap["kind"] for gap in json_of("mine/report.json")["gaps"]}) == 2
    assert Path("study/report-files/paper.tex").exists()


def test_the_tutorial_on_auditing(follow, signdet):
    page = (REPOSITORY / "docs/tutorials/audit-split.md").read_text()
    table, shown = (
        re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("csv", "text")
    )
    files.write("table.csv", table)

    follow("tutorials/audit-split")

    assert signdet.out.endswith("The partitions are independent.\n")
    assert signdet("audit", "table.csv") == shown
    before, after = rows_of("table.csv"), rows_of("repaired.csv")
    assert [old["recording"] for old, new in zip(before, after, strict=True) if old != new] == [
        "v7"
    ]


def test_their_predictions(follow):
    files.write("table.csv", "recording,signer,seconds,split\na,x,10,test\n")
    files.write("labels.csv", "recording,start,end,label\na,0,5,signing\n")
    files.write("predictions.csv", "recording,start,end\na,1,5\n")

    follow("score")

    assert json_of("runs/report.json")["conditions"][0]["accuracy"] == pytest.approx(0.9)


def test_the_python_page():
    text = (REPOSITORY / "docs/python.md").read_text()
    custom_corpus()
    names = {}

    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)

    assert len(names["results"].query("partition == 'test'")) == 2 and Path("worst.pdf").exists()


def test_the_notebook():
    notebook = nbformat.read(REPOSITORY / "examples/study.ipynb", as_version=4)

    NotebookClient(notebook, timeout=600).execute()

    shown = [one.get("data", {}) for cell in notebook.cells for one in cell.get("outputs", ())]
    assert sum("image/png" in one for one in shown) == 2
    assert any("accuracy_ci_low" in one.get("text/html", "") for one in shown)


def test_the_architecture_lists_every_package():
    page = (REPOSITORY / "docs/architecture.md").read_text()

    packages = {path.parent.name for path in REPOSITORY.glob("src/signdet/*/__init__.py")}

    assert set(re.findall(r"^  (\w+)/ ", page, re.MULTILINE)) == packages


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        path = page.parent / target
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
