from pathlib import Path

import pympi
import pytest

from signdet.errors import SigndetError
from signdet.formats.elan import read_eaf, write_eaf
from tests.support import files

NOTE = '<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{}" TIME_SLOT_REF1="{}" TIME_SLOT_REF2="{}"/></ANNOTATION>'  # noqa: E501
REFERENCE = '<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="{}" ANNOTATION_REF="{}"/></ANNOTATION>'
AWKWARD = f"""<ANNOTATION_DOCUMENT><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="b"/>
<TIME_SLOT TIME_SLOT_ID="c" TIME_VALUE="3000"/></TIME_ORDER>
<TIER TIER_ID="words">{NOTE.format("w1", "a", "b")}{NOTE.format("w2", "b", "c")}</TIER>
<TIER TIER_ID="child">{REFERENCE.format("r1", "w2")}{REFERENCE.format("r2", "deleted")}</TIER>
<TIER TIER_ID="grandchild">{REFERENCE.format("g1", "r1")}{REFERENCE.format("g2", "g2")}</TIER>
</ANNOTATION_DOCUMENT>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_slots_without_values_and_chains_of_references_get_their_times(encoding):
    tiers = read_eaf(files.write("a.eaf", AWKWARD.encode(encoding))).tiers

    assert tiers["words"].stretches == ((1, 3),)
    assert tiers["child"].stretches == tiers["grandchild"].stretches == ((2, 3),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AWKWARD[:200], "not a whole ELAN file"),
        ("<html/>", "its root is html"),
        (AWKWARD.replace('"3000"', '"500"'), "ends before it starts"),
        (AWKWARD.replace('"3000"', '"9000000000"'), "limit of 24 hours"),
        ('<!DOCTYPE d [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><d>&b;</d>', "XML entities"),
    ],
)
def test_a_bad_file_is_named(text, message):
    with pytest.raises(SigndetError, match=message):
        read_eaf(files.write("a.eaf", text))


def test_a_written_file_has_what_elan_needs():
    video = files.write("videos/ü 1.mp4", "")
    awkward = [(0.0004, 1.0004), (0.9, 2.0), (2.5, 2.5002), (3.0, 4.0)]

    write_eaf(Path("out/a.eaf"), "signing", awkward, video)

    document = pympi.Eaf("out/a.eaf")
    assert [a[:2] for a in document.get_annotation_data_for_tier("signing")] == [
        (0, 2000),
        (3000, 4000),
    ]
    kind = document.get_parameters_for_tier("signing")["LINGUISTIC_TYPE_REF"]
    assert document.linguistic_types[kind]["TIME_ALIGNABLE"] == "true"
    (link,) = document.media_descriptors
    assert (link["MEDIA_URL"], link["RELATIVE_MEDIA_URL"]) == (
        video.resolve().as_uri(),
        "../videos/ü 1.mp4",
    )
