from pathlib import Path

import pytest

from signdet.core.errors import SigndetError
from signdet.formats.columns import read_signers, signers_by_recording
from signdet.formats.tables import Table, write_table
from tests.support.files import write
from tests.support.running import rows_of

SAVED_AS = {
    "clean": "recording,seconds\n07472,1.5\nNA,1200\n",
    "semicolons and decimal commas": "recording;seconds\n07472;1,5\nNA;1200\n",
    "tabs": "recording\tseconds\n07472\t1.5\nNA\t1200\n",
    "BOM and CRLF": "\ufeffrecording,seconds\r\n07472,1.5\r\nNA,1200\r\n",
    "CR": "recording,seconds\r07472,1.5\rNA,1200",
    "capitals and spaces": " Recording , SECONDS\n07472 , 1.5\n NA, 1200 \n",
    "title and empty rows": "My corpus, 2026\n\nrecording,seconds\n,\n07472,1.5\n\nNA,1200\n,\n",
    "sep line": "sep=;\nrecording;seconds\n07472;1,5\nNA;1200\n",
    "quoted": '"recording","seconds"\n"07472","1,5"\n"NA","1,200.0"\n',
    "empty columns": ",recording,seconds,,\n,07472,1.5,,\n,NA,1200\n",
    "two files joined": "recording,seconds\n07472,1.5\n\ufeffrecording,seconds\nNA,1200\n",
    "clock times": "recording,seconds\n07472,00:00:01.500\nNA,20:00\n",
    "grouped": "recording;seconds\n07472;1,500\nNA;1.200,00\n",
}


def read(text):
    table = Table(write("t.csv", text), ["recording", "seconds"])
    return [(row["recording"], row.number("seconds")) for row in table]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form):
    assert read(SAVED_AS[form]) == [("07472", 1.5), ("NA", 1200)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'recording,seconds\na,"1,200"\n',
            "row 2: 'seconds' is '1,200', which may be 1200 or 1.200",
        ),
        ("recording;seconds\na;1.200\nb;1,5\n", "row 2: 'seconds' is '1.200', which may be"),
        ("recording;seconds\na;1.200\nb;15\n", "row 2: 'seconds' is '1.200', which may be"),
        ("recording,seconds\na,1,5\n", "row 2: has 3 cells under 2 columns"),
        ("title\nrecording,seconds\na,nan\n", "row 3: 'seconds' is 'nan'"),
        ("recording,seconds\na,1_0\n", "'seconds' is '1_0'"),
        ("recording,seconds\na,-1\n", "from 0 up"),
        ('recording,seconds\n"a,1\nb,2\n', "stray quotation mark"),
        ('recording,seconds\n"a,1\nb,2\nc",3\n', "row 2: a quotation mark there takes the next"),
        ("recording,length\n", "columns recording, seconds, but it has 'recording', 'length'"),
        ("A title, with, commas\nrecording,length\n", "but it has 'recording', 'length'"),
        ("a,1\nb,2\n", "but it has 'a', '1'"),
        ("recording,seconds,Seconds\n", "two columns named seconds"),
        ("", "it is empty"),
        ("recording,seconds\nü,1\n".encode() + "ü,2\n".encode("cp1252"), "not UTF-8"),
        (b"recording,seconds\n\x81,1\n", "not UTF-8"),
    ],
)
def test_what_cannot_be_read_for_sure_is_named(text, message):
    with pytest.raises(SigndetError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["Jürgen", "é", "Ørjan Weiß"])
def test_a_name_reads_the_same_in_each_of_excels_unicode_formats(encoding, name):
    assert read(f"recording;seconds\r\n{name};1\r\n".encode(encoding)) == [(name, 1)]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Dvořák", "cp1250"),
        ("Dvoøák", "cp1252"),  # the same bytes
        ("Иван", "cp1251"),
        ("Ayşe", "cp1254"),
        ("Jürgen", "mac-roman"),
        ("山田", "shift-jis"),
    ],
)
def test_a_code_page_is_refused_even_if_its_first_name_is_far_down(name, encoding):
    text = "recording,seconds\n" + "plain,1\n" * 5000 + f"{name},1\n"

    with pytest.raises(SigndetError, match=r"is not UTF-8 text, near .*plain.*'CSV UTF-8'"):
        read(text.encode(encoding))


def test_text_that_a_spreadsheet_would_run_is_guarded_and_reads_back():
    cells = ["=1+1", "@SUM(A1)", "+cmd|x", "-1+1", "'=x", "-x3", "07472", "'quoted'", "<b>=1+1"]

    write_table(Path("t.csv"), ["recording"], [[cell] for cell in cells])

    written = [row["recording"] for row in rows_of("t.csv")]
    assert written == ["'" + cell for cell in cells[:5]] + cells[5:]
    assert [row["recording"] for row in Table(Path("t.csv"), ["recording"])] == cells


def test_spellings_of_one_name_are_one_signer_and_noise_is_nobody():
    text = "recording,signer\na,Jörg\nb,jo\u0308rg\0 \nc,NA\nd,-1\ne,Unknown\nf,\n"

    signers = signers_by_recording(Table(write("t.csv", text), ["recording"]))

    assert signers == {"a": "Jörg", "b": "Jörg", "c": None, "d": None, "e": None, "f": None}


@pytest.mark.parametrize("separator", ["\t", "|"])
@pytest.mark.parametrize(
    ("lines", "sentences"),
    [
        (['a,"Wait here.', 'b,I will be back."'], ['"Wait here.', 'I will be back."']),
        (['a,"Wait" is one sign.', 'b,"a ""b"""'], ['"Wait" is one sign.', 'a "b"']),
        (['a,"two', 'lines"', '"b",c'], ["two\nlines", "c"]),
    ],
)
def test_quotation_marks_in_a_table_of_tabs_lose_no_row(separator, lines, sentences):
    text = "\n".join(["recording,sentence", *lines]).replace(",", separator)

    rows = Table(write("t.tsv", text), ["recording"])

    assert [row.cells for row in rows] == [["a", sentences[0]], ["b", sentences[1]]]


def test_an_id_that_lost_its_zero_in_a_spreadsheet_is_named():
    with pytest.raises(SigndetError, match=r"lists '7472'.*It may be '07472'"):
        read_signers(write("s.csv", "recording,signer\n7472,x\nb,y\n"), ["07472", "b"])
