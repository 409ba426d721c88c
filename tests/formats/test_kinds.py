import gzip
import io
import pickle
import sqlite3
import tarfile
import wave
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from signdet.core.errors import SigndetError
from signdet.formats.tables import Table
from signdet.formats.video import Video
from tests.support import files

pytestmark = pytest.mark.usefixtures("in_a_folder_of_its_own")
TEXTGRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\n'


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, "<a/>")
    return content.getvalue()


def saved(save):
    save(content := io.BytesIO())
    return content.getvalue()


def sound(file):
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(1600))


def tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("table.csv"))


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table clips(name)")
        return connection.serialize()


FOREIGN = {
    "t.xlsx": (zipped("[Content_Types].xml", "xl/workbook.xml"), "a spreadsheet"),
    "workbook.csv": (zipped("[Content_Types].xml", "xl/workbook.xml"), "a spreadsheet"),
    "t.xls": (bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504), "a spreadsheet"),
    "t.docx": (zipped("[Content_Types].xml", "word/document.xml"), "a text document"),
    "t.zip": (zipped("table.csv"), "an archive"),
    "t.csv.gz": (gzip.compress(b"recording,signer\n"), "an archive"),
    "t.tar": (saved(tar), "an archive"),
    "t.pkl": (pickle.dumps({"a": 1}), "a pickle"),
    "old.pkl": (pickle.dumps({"a": 1}, protocol=0), "a pickle"),
    "t.pt": (zipped("t/data.pkl", "t/version"), "a pickle"),
    "t.bin": (saved(lambda file: np.savez(file, a=np.zeros(4000))), "an array file"),
    "t.wav": (saved(sound), "sound"),
    "t.png": (saved(lambda file: Image.new("RGB", (8, 8)).save(file, "png")), "a picture"),
    "t.jpg": (saved(lambda file: Image.new("RGB", (8, 8)).save(file, "jpeg")), "a picture"),
    "t.pdf": (saved(lambda file: Image.new("RGB", (8, 8)).save(file, "pdf")), "a PDF"),
    "t.db": (database(), "binary data"),
    "t.xml": ('<?xml version="1.0"?>\n<clips/>', "XML"),
    "t.TextGrid": (TEXTGRID, "a Praat TextGrid"),
    "wide.TextGrid": (TEXTGRID.encode("utf-16"), "a Praat TextGrid"),
    "t.rttm": ("SPEAKER talk 1 1.0 2.0 <NA> <NA> anna <NA> <NA>\n", "a list of speakers"),
    "t.ass": ("[Script Info]\nTitle: talk\n", "subtitles in another format"),
    "pointer.mp4": ("version https://git-lfs.github.com/spec/v1\nsize 9\n", "a Git LFS pointer"),
    "login.mp4": ("<!DOCTYPE html>\n<html></html>", "a web page"),
}
READERS = {
    "a table as text": lambda path: Table(path, ["recording"]),
    "a video such as": lambda path: Video(path).timing(),
}


@pytest.mark.parametrize("taken", READERS)
@pytest.mark.parametrize("name", FOREIGN)
def test_a_refusal_says_in_one_line_what_the_file_is_and_what_is_taken(name, taken):
    content, kind = FOREIGN[name]
    files.write(name, content)

    with pytest.raises(SigndetError) as refusal:
        READERS[taken](Path(name))

    message = str(refusal.value)
    assert message.startswith(f"{name}: seems to be {kind}") and "\n" not in message
    assert f"takes {taken}" in message


def test_a_text_file_is_no_video_although_ffmpeg_would_draw_it():
    files.write("notes.txt", "Anna signs from the second minute on.\n" * 500)

    with pytest.raises(SigndetError, match="seems to be text"):
        Video(Path("notes.txt")).timing()


@pytest.mark.parametrize("first", ["recording", "BM", "ID3", "PAR1", "<id>", "[id]", "SPEAKER"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_a_table_is_read_whatever_its_name_and_its_first_letters(first, encoding):
    files.write("t.xls", f"{first}\tsigner\na\tZoë\n".encode(encoding))

    assert [row["signer"] for row in Table(Path("t.xls"), ["signer"])] == ["Zoë"]
