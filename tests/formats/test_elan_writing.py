import re
from pathlib import Path
from xml.etree import ElementTree

import pympi
import pytest

from signdet.core.errors import SigndetError
from signdet.formats.elan import read_eaf
from signdet.formats.elan_writing import link_to
from tests.support import files
from tests.support.outputs import contents, full_disk, on_different_drives, write_tiers

PATH = Path("a.eaf")
THEIRS = """<?xml version="1.0" encoding="UTF-8"?>
<!-- before the <root
> -->
<ANNOTATION_DOCUMENT AUTHOR="Łucja" DATE="2020-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xmlns:lab="urn:lab"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<LICENSE LICENSE_URL="urn:licence">Ours &amp; yours</LICENSE>
<HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///wide.mp4" MIME_TYPE="video/mp4"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///near.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="1000"/>
<PROPERTY NAME="lastUsedAnnotationId">40</PROPERTY>
</HEADER>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="ts2"/>
<TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="3000"/><TIME_SLOT TIME_SLOT_ID="ts4"/>
</TIME_ORDER>
<TIER TIER_ID="Gloss" LINGUISTIC_TYPE_REF="timed" PARTICIPANT="Anna"><!-- checked twice -->
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2"
 EXT_REF="e1"><ANNOTATION_VALUE> two&#13;
lines </ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a2" TIME_SLOT_REF1="ts2" TIME_SLOT_REF2="ts3">
<ANNOTATION_VALUE><![CDATA[<b
>]]></ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
</TIER>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="timed" TIME_ALIGNABLE="true" LEXICON_REF="lex"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="signdet" TIME_ALIGNABLE="false"
 CONSTRAINTS="Symbolic_Association"/>
<CONSTRAINT STEREOTYPE="Symbolic_Association" DESCRIPTION="one&#10;to&#9;one"/>
<LEXICON_REF LEX_REF_ID="lex" NAME="n" TYPE="t" URL="u" LEXICON_ID="i" LEXICON_NAME="l"/>
<EXTERNAL_REF EXT_REF_ID="e1" TYPE="iso12620" VALUE="v"/>
<lab:NOTE lab:by="x"><?keep this?></lab:NOTE>
</ANNOTATION_DOCUMENT>
<!-- after -->"""


def predict(*stretches, force=False, stem="wide"):
    return write_tiers(PATH, {"signing": stretches}, None, [stem], force)[0]


def times(tier):
    """As another library reads them."""
    document = pympi.Eaf(PATH, suppress_version_warning=True)
    return [note[:2] for note in document.get_annotation_data_for_tier(tier)]


def canonical(text):
    """The XML without the blanks between its elements."""
    return re.sub(r">\s+<", "><", ElementTree.canonicalize(text, with_comments=True))


def what_was_there(original):
    """The file without our tier, its type and slots, and the count of annotations."""
    text = canonical(PATH.read_text(encoding="utf-8"))
    (child,) = re.findall(r'<TIER ANNOTATOR="signdet[^>]*PARENT_REF.*?</TIER>', text)
    text = text.replace(child, "")
    if "Symbolic_Association" not in original:
        text = re.sub(r'<CONSTRAINT [^>]*"Symbolic_Association"></CONSTRAINT>', "", text)
    text = re.sub(r'<LINGUISTIC_TYPE [^>]*"signdet-confidence".*?</LINGUISTIC_TYPE>', "", text)
    (tier,) = re.findall(r'<TIER ANNOTATOR="signdet.*?</TIER>', text)
    kind = re.search(r'LINGUISTIC_TYPE_REF="(.*?)"', tier)[1]
    slots = set(re.findall(r'TIME_SLOT_REF\d="(.*?)"', tier))
    text = re.sub(
        r'<(TIME_SLOT|LINGUISTIC_TYPE) \1_ID="(.*?)".*?</\1>',
        lambda one: "" if one[2] in {*slots, kind} else one[0],
        text.replace(tier, ""),
    )
    count = r'<PROPERTY NAME="lastUsedAnnotationId">\d+</PROPERTY>'
    return re.sub(count, "", text) == re.sub(count, "", canonical(original))


def assert_fit_for_elan():
    root = ElementTree.parse(PATH).getroot()
    order = ["LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE"]
    order.append("CONSTRAINT")
    ranks = [order.index(child.tag) if child.tag in order else len(order) for child in root]
    assert ranks == sorted(ranks)
    notes = [note.get("ANNOTATION_ID") for note in root.iterfind("TIER/ANNOTATION/*")]
    ids = [*notes, *(slot.get("TIME_SLOT_ID") for slot in root.iter("TIME_SLOT"))]
    assert len(ids) == len(set(ids))
    last = root.findtext("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
    assert root.find("HEADER")[-1].tag == "PROPERTY"
    assert int(last) >= max(int(name[1:]) for name in notes if name[1:].isdigit())
    values = [int(slot.get("TIME_VALUE")) for slot in root.iterfind(".//TIME_SLOT[@TIME_VALUE]")]
    assert values == sorted(values)
    name = root.findall("TIER")[-2].get("LINGUISTIC_TYPE_REF")
    (kind,) = root.findall(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{name}']")
    assert (kind.get("TIME_ALIGNABLE"), kind.get("CONSTRAINTS")) == ("true", None)


def test_a_new_file_has_what_elan_needs():
    video = files.write("videos/ü 1.mp4", "")

    found = [(0.0004, 2.0004), (2.5, 2.5002), (3.0, 4.0)]
    write_tiers(PATH, {"signing": found}, video, [], False)

    assert_fit_for_elan()
    assert times("signing") == [(0, 2000), (3000, 4000)]
    (link,) = pympi.Eaf(PATH).media_descriptors
    assert link["MEDIA_URL"] == f"file://{video.resolve()}"
    assert link["RELATIVE_MEDIA_URL"] == "./videos/ü 1.mp4"


@pytest.mark.parametrize("name", ["Grüße an alle.mp4", "talk [abc123].mp4", "a%20b #1?.mp4"])
def test_both_links_are_plain_paths_since_elan_unescapes_nothing(name):
    video = files.write(f"my videos/{name}", "")

    write_tiers(PATH, {"signing": [(0, 1)]}, video, [], False)

    (link,) = read_eaf(PATH).videos
    assert Path(link.url.removeprefix("file://")).samefile(video)
    assert Path(link.relative_url).samefile(video)
    assert link.find(PATH).samefile(video) and link.find(Path("far/a.eaf")).samefile(video)


@pytest.mark.parametrize(
    ("suffix", "kind"), [("3gp", "video/*"), ("MTS", "video/*"), ("MOV", "video/quicktime")]
)
def test_a_video_gets_a_type_that_elan_knows(suffix, kind):
    write_tiers(PATH, {"signing": [(0, 1)]}, files.write(f"a.{suffix}", ""), [], False)

    assert pympi.Eaf(PATH).media_descriptors[0]["MIME_TYPE"] == kind


def test_confidences_hang_on_a_tier_that_is_read_as_it_was_without_them():
    files.write(PATH, THEIRS)
    predict((1, 2, 0.5))

    predict((0, 0.5, 0.1), (2, 3, 0.9312), (3.2, 3.8, None), (4, 6, 0.567), force=True, stem="near")

    assert_fit_for_elan()
    shown = pympi.Eaf(PATH).get_ref_annotation_data_for_tier("confidence-signing")
    assert sorted(shown) == [(1000, 2000, "0.93", "signing"), (3000, 5000, "0.57", "signing")]
    assert PATH.read_text().count("PARENT_REF") == 1
    tiers = read_eaf(PATH).tiers
    assert list(tiers) == ["Gloss", "signing"] and tiers["signing"].is_untouched


def test_a_video_on_another_drive_is_linked_by_its_whole_path(monkeypatch):
    video = files.write("a.mp4", "")
    on_different_drives(monkeypatch)

    write_tiers(PATH, {"signing": [(0, 1)]}, video, [], False)

    link = {"MEDIA_URL": video.resolve().as_uri(), "MIME_TYPE": "video/mp4"}
    assert pympi.Eaf(PATH).media_descriptors == [link]


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_all_else_in_the_file_stays_and_force_replaces_our_tier_alone(encoding):
    files.write(PATH, THEIRS.replace("UTF-8", encoding).encode(encoding))
    before = read_eaf(PATH).tiers["Gloss"]

    assert predict((0.5, 2), (2.5, 9)) == "signing"
    with pytest.raises(SigndetError, match="--force"):
        predict((4, 5))
    assert predict((1.5, 5), force=True) == "signing"

    assert what_was_there(THEIRS)
    assert_fit_for_elan()
    assert times("signing") == [(1500, 5000)]
    assert 'ANNOTATION_ID="a45"' in PATH.read_text()  # 40 were used, then 2 and their confidences
    assert read_eaf(PATH).tiers["Gloss"] == before


@pytest.mark.parametrize("name", ["1413451-11105600-11163240", "1413683", "1414123"])
def test_a_real_transcript_stays_as_it_was(data, name):
    original = (data / f"dgs/eaf/{name}.eaf").read_text()
    files.write(PATH, original)

    predict((1, 2.5), (60, 61), stem=f"{name}_1a1")

    assert what_was_there(original)
    assert_fit_for_elan()
    assert times("signing") == [(1000, 2500), (60000, 61000)]


def test_times_count_from_the_videos_origin():
    files.write(PATH, THEIRS)

    with pytest.raises(SigndetError, match="start at different times"):
        predict((0, 1), stem="third")
    predict((0, 0.5), (0.8, 1.5), (3, 4), stem="near")

    assert times("signing") == [(0, 500), (2000, 3000)]


def test_a_tier_of_the_users_with_our_name_stays():
    theirs = THEIRS.replace('"Gloss"', '"signing"')
    files.write(PATH, theirs)

    assert predict((4, 5)) == predict((6, 7), force=True) == "signing-2"

    assert what_was_there(theirs)


def test_a_reference_to_a_deleted_annotation_does_not_come_to_point_at_ours():
    link = '<REF_LINK_SET><GROUP_REF_LINK REFS="a1 a41"/></REF_LINK_SET><EXTERNAL_REF'
    files.write(PATH, THEIRS.replace("<EXTERNAL_REF", link))

    predict((4, 5))

    assert 'ANNOTATION_ID="a42"' in PATH.read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('TIME_VALUE="5000"', 'TIME_VALUE="5200"'),
        (">signing<", ">fingerspelling<"),
        ('TIER_ID="Gloss"', 'TIER_ID="Gloss" PARENT_REF="signing"'),
        ("<EXT", '<REF_LINK_SET><GROUP_REF_LINK REFS="a1 a41"/></REF_LINK_SET><EXT'),
        (">0.90<", ">doubtful<"),
        ('TIER_ID="Gloss"', 'TIER_ID="Gloss" PARENT_REF="confidence-signing"'),
        ("<EXT", '<REF_LINK_SET><GROUP_REF_LINK REFS="a1 a42"/></REF_LINK_SET><EXT'),
    ],
    ids=["moved", "renamed", "child tier", "linked", "note", "grandchild", "confidence linked"],
)
def test_our_tier_stays_once_somebody_has_worked_on_it(old, new):
    files.write(PATH, THEIRS)
    predict((4, 5))
    files.write(PATH, PATH.read_text().replace(old, new))
    before = read_eaf(PATH).tiers

    assert predict((6, 7), force=True) == predict((8, 9), force=True) == "signing-2"

    after = dict(read_eaf(PATH).tiers)
    assert after.pop("signing-2").stretches == ((8, 9),)
    assert after == before


def test_our_tier_is_still_ours_after_another_program_has_saved_the_file():
    predict((4, 5))
    document = pympi.Eaf(PATH)
    document.add_tier("mine", ling="signdet")
    document.add_annotation("mine", 100, 200, "x")
    document.to_file(PATH)

    assert predict((6, 7), force=True) == "signing"
    assert (times("signing"), times("mine")) == ([(6000, 7000)], [(100, 200)])


def test_a_signature_of_release_0_3_0_is_still_that_of_an_untouched_tier():
    predict((4, 5))

    assert read_eaf(PATH).tiers["signing"].annotator == "signdet c681a3a9"


@pytest.mark.parametrize(
    ("source", "linked", "stem"),
    [
        ("day1/cam.mp4", "day1/cam.mp4", "cam"),
        ("day1/cam.mov", "day1/cam.mp4", "cam"),  # converted
        ("renamed copy.mp4", "day1/cam.mp4", "cam"),
        ("day2/cam.mp4", "gone/cam.mp4", "cam"),  # moved
        ("day2/cam.pose", "day1/cam.mp4", "cam"),
        ("a.mp4", "https://example.org/1413451_1a1.mp4", "a"),  # beside its transcript
        ("day2/cam.mp4", "day1/cam.mp4", None),
        ("day1/other.mp4", "day1/cam.mp4", None),
        ("day1/other.pose", "gone/cam.mp4", None),
        ("a.mp4", "day1/cam.mp4", None),
    ],
)
def test_a_file_takes_predictions_only_for_its_own_video(source, linked, stem):
    files.write("day1/cam.mp4", "pictures")
    source = files.write(source, "pictures" if source in (linked, "renamed copy.mp4") else "others")
    url = linked if ":" in linked else Path(linked).resolve().as_uri()
    near = re.search(r".*near.mp4.*\n", THEIRS)[0]
    files.write(PATH, THEIRS.replace(near, "").replace("file:///wide.mp4", url))
    arguments = PATH, source, source.stem, source.suffix != ".pose"

    if stem:
        assert link_to(*arguments) == stem
    else:
        with pytest.raises(SigndetError, match=r"links to .*cam\.mp4, not to .* --video cam\.mp4"):
            link_to(*arguments)


def test_a_link_stays_a_link_and_the_file_keeps_its_mode():
    target = files.write("archive/a.eaf", THEIRS)
    target.chmod(0o660)
    PATH.symlink_to(target)

    predict((4, 5))

    assert PATH.is_symlink() and target.stat().st_mode & 0o777 == 0o660
    assert "signing" in read_eaf(target).tiers


@pytest.mark.parametrize("text", ["somebody's work", "<html/>", THEIRS[:900]])
def test_what_is_no_elan_file_stays_even_with_force(text):
    files.write(PATH, text)

    with pytest.raises(SigndetError, match=r"not a whole ELAN file|takes ELAN's \.eaf"):
        predict((4, 5), force=True)
    assert contents(".") == {"a.eaf": text.encode()}


def test_a_full_disk_leaves_the_old_file():
    files.write(PATH, THEIRS)

    with pytest.raises(OSError), full_disk():
        predict((4, 5))
    assert contents(".") == {"a.eaf": THEIRS.encode()}
