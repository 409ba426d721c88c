import pytest

from signdet.core.errors import SigndetError
from signdet.formats.elan import read_eaf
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
        (AWKWARD.replace('"child"', '"words"'), "two tiers are named 'words'"),
        ("<html/>", "seems to be a web page"),
        (AWKWARD.replace('"3000"', '"500"'), "ends before it starts"),
        (AWKWARD.replace('"3000"', '"9000000000"'), "limit of 24 hours"),
        ('<!DOCTYPE d [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><d>&b;</d>', "XML entities"),
    ],
)
def test_a_bad_file_is_named(text, message):
    with pytest.raises(SigndetError, match=message):
        read_eaf(files.write("a.eaf", text))


def test_a_child_tier_is_its_parents_participants():
    text = AWKWARD.replace('"words"', '"words" PARTICIPANT="Anna"')
    text = text.replace('"child"', '"child" PARENT_REF="words"')

    tiers = read_eaf(files.write("a.eaf", text)).tiers

    assert [tier.participant for tier in tiers.values()] == ["Anna", "Anna", ""]


def test_linked_poses_and_sound_do_not_count_as_videos():
    links = "".join(
        f'<MEDIA_DESCRIPTOR MEDIA_URL="{name}" MIME_TYPE="unknown" TIME_ORIGIN="{origin}"/>'
        for name, origin in (("a.pose", 0), ("a.mp4", 1000), ("a.m4a", 0))
    )
    text = AWKWARD.replace("<TIME_ORDER>", f"<HEADER>{links}</HEADER><TIME_ORDER>")

    assert read_eaf(files.write("a.eaf", text)).offset_of("a") == 1
