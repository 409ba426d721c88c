"""A prepared corpus is rebuilt where it is damaged or stale, and opens without its raw files."""

import json
import shutil
from fractions import Fraction
from pathlib import Path

import av
import pytest

from signdet import VideoExtractor
from signdet.core.errors import SigndetError
from signdet.corpora.custom import CustomCorpus
from signdet.features.flow import Flow
from signdet.preparation import upgrade
from signdet.preparation.prepare import Preparation
from tests.support.corpora import custom_corpus
from tests.support.files import edit, plain, skeleton, write, write_pose, write_video


def preparation(extractor, partial=False, **settings):
    corpus = CustomCorpus(root="corpus", partial=partial)
    features = {**extractor.settings(), **settings}
    return Preparation("custom", corpus, extractor, features, Path("data"), workers=1)


def away_after_a_second():
    points = skeleton()
    points[25:] = 0
    write_pose(custom_corpus(names="ab") / "poses/0.pose", points)
    return preparation(Flow())


DAMAGE = {
    "cut": lambda text: text[: len(text) // 2],
    "emptied": lambda text: "{}",
    "a key": lambda text: text.replace('"settings"', '"settinqs"').replace('"spans"', '"spanz"'),
    "inner keys": lambda text: text.replace('"labels"', '"lapels"').replace('"start"', '"smart"'),
    "a value": lambda text: text.replace("0.3", "0.7").replace("[[1.0, 2.0]]", "[[1.5, 2.0]]"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["corpus.json", "recordings.jsonl"])
def test_a_damaged_index_is_written_again(name, damage):
    job = away_after_a_second()
    path = job.run().folder / name
    whole = path.read_text()
    assert DAMAGE[damage](whole) != whole
    path.write_text(DAMAGE[damage](whole))

    job.run()

    assert path.read_text() == whole


@pytest.mark.parametrize("damage", DAMAGE)
def test_without_the_raw_files_a_damaged_manifest_is_refused_by_name(damage):
    job = away_after_a_second()
    path = job.run().folder / "corpus.json"
    path.write_text(DAMAGE[damage](path.read_text()))
    shutil.rmtree("corpus")

    with pytest.raises(SigndetError, match=job.folder.name):
        job.run()


def test_a_damaged_entry_of_the_corpus_cache_changes_nothing():
    job = away_after_a_second()
    whole = job.run()
    job.run()  # now the headers of the new files are cached too
    for entry in Path("data/.cache").iterdir():
        entry.write_text(entry.read_text().replace("25", "50"))

    again = job.run()

    assert (again.recordings, again.store.headers) == (whole.recordings, whole.store.headers)


def test_without_the_raw_files_the_stored_features_are_listed_and_others_refused():
    job, hands = away_after_a_second(), preparation(Flow("hands"))
    job.run()
    assert hands.stored_features() == []
    shutil.rmtree("corpus")

    assert hands.stored_features() == [Flow().settings()]
    with pytest.raises(SigndetError, match=r"points is \['common'\] there and \['hands'\] here"):
        hands.run()
    assert job.run().recordings[0].nobody == ((1, 2),)


def test_the_signer_table_follows_the_corpus_until_the_user_edits_it():
    root = custom_corpus(names=["=x", "007", "c"])
    edit(root / "recordings.csv", "c,s2", "c,")
    table = preparation(Flow()).run().folder / "signers.csv"
    other = preparation(Flow("hands")).run().folder / "signers.csv"
    edit(root / "recordings.csv", "s0", "anna")

    preparation(Flow()).run()  # the table of the other features is stale, but not edited

    assert "anna" in table.read_text() and "anna" not in other.read_text()
    edit(table, "signer\n", "signer,remark\n")
    edited = table.read_text()
    edit(root / "recordings.csv", "anna", "ben")
    with pytest.raises(SigndetError, match="was edited"):
        preparation(Flow()).run()
    assert table.read_text() == edited


class Counting(VideoExtractor):
    size, pictures = 32, 0

    def values(self, pictures):
        self.pictures += len(pictures)
        return pictures.mean(axis=(1, 2))


def video_corpus(mirrored=False, pixel_shape=1):
    """A second with a mark in the picture, and then a black second."""
    marked = plain(0)
    marked[:16] = 255
    source = write_video("corpus/source.mp4", [marked] * 25 + [plain(0)] * 25)
    with av.open(str(source)) as old, av.open("corpus/a.mp4", "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_shape)
        if mirrored:
            stream.set_display_matrix([-(2**16), 0, 0, 0, 2**16, 0, 0, 0, 2**30])
        for packet in filter(lambda packet: packet.size, old.demux(video=0)):
            packet.stream = stream
            new.mux(packet)
    write("corpus/recordings.csv", "recording,signer,video\na,x,a.mp4\n")
    write("corpus/labels.csv", "recording,start,end,label\na,0,1,signing\n")


def test_a_black_card_is_stored_as_time_with_nobody():
    video_corpus()

    corpus = preparation(Counting()).run()

    assert corpus.store.headers["a"].nobody == ((25, 50),)
    assert json.loads((corpus.folder / "recordings.jsonl").read_text())["nobody"] == [[1, 2]]


def test_no_picture_is_computed_for_time_that_nobody_annotated():
    video_corpus()
    write_video("corpus/a.mp4", [plain(0)] * 20, fps=1)
    extractor = Counting()

    with pytest.raises(SigndetError, match=r"nobody annotated: a \(1 to 20 s\)"):
        preparation(extractor).run()
    assert extractor.pictures == 0

    for _ in range(2):
        preparation(extractor, partial=True).run()
    assert extractor.pictures == 25


@pytest.mark.parametrize(
    ("video", "computed"), [({}, 0), ({"mirrored": True}, 50), ({"pixel_shape": 2}, 50)]
)
def test_features_of_0_2_0_are_reused_unless_it_misread_the_video(monkeypatch, video, computed):
    video_corpus(**video)
    with monkeypatch.context() as as_0_2_0:
        as_0_2_0.setattr(upgrade, "misread_by_0_2_0", lambda video: [])
        preparation(Counting()).run()
    shutil.rmtree("data/.cache")
    extractor = Counting()

    for _ in range(2):
        preparation(extractor).run()

    assert extractor.pictures == computed


def test_picture_features_of_0_2_0_without_their_videos_open_with_a_warning(caplog):
    video_corpus()
    job = preparation(Counting(), kind="backbone")
    manifest = job.run().folder / "corpus.json"
    shutil.rmtree("corpus")
    job.run()
    assert "0.2.0" not in caplog.text
    edit(manifest, '"format": 2', '"format": 1')

    assert len(job.run().recordings) == 1
    assert "misread videos that are stored mirrored" in caplog.text
