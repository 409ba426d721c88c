"""What a file seems to be, so that a refusal can say so and name what signdet takes instead."""

import json
import re
from pathlib import Path

from signdet.core.errors import SigndetError

TEXT, BINARY, VIDEO, SOUND, PICTURE = "text", "binary data", "a video", "sound", "a picture"
JSON, SUBTITLES, ELAN = "JSON", "subtitles", "an ELAN file"
POSE, ARRAYS, PARQUET = "a .pose file", "an array file", "a parquet table"
_HEAD_BYTES = 2**14
# How a file begins. Libraries take every zip file for one kind, and a table for program code.
_BINARY_KINDS = {
    "a spreadsheet": rb"PK\x03\x04.*?(xl/\w+[./]|opendocument\.spreadsheet)",
    "a text document": rb"PK\x03\x04.*?(word/\w+[./]|opendocument\.text)|\{\\rtf",
    "a spreadsheet or another Office document": rb"\xd0\xcf\x11\xe0",
    # PyTorch's .pt files and NumPy's arrays of objects are pickles too.
    "a pickle (signdet opens none, so save its numbers with numpy.save)": (
        rb"\x80[\x02-\x05]|\([dl]p\d+\n|PK\x03\x04.{26}[^\0]*?/data\.pkl|\x93NUMPY.{15}\|O"
    ),
    ARRAYS: rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*?\.npy|\x89HDF|MATLAB \d|.{4}\0{4}\{",
    "an archive": rb"PK\x03\x04|\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]",
    "a PDF document": rb"%PDF-",
    POSE: rb"\xcd\xcc(\xcc=|L>)",
    PARQUET: rb"PAR1\x15",
    SOUND: rb"RIFF.{4}WAVE|ID3[\2-\4]|fLaC|.{4}ftypM4A",
    PICTURE: rb"\x89PNG|BM.{4}\0{4}|\xff\xd8\xff|II\*\0|MM\0\*|RIFF.{4}WEBP|.{4}ftyp(heic|avif)",
    VIDEO: rb".{4}ftyp|\x1aE\xdf\xa3|RIFF.{4}AVI ",
}
_TEXT_KINDS = {
    "a Git LFS pointer (`git lfs pull` fetches its file)": r"version https://git-lfs",
    "a git-annex pointer (`git annex get` fetches its file)": r"\S*/annex/objects/\S+\s*$",
    "a Praat TextGrid": r'File type = "ooTextFile',
    "a web page": r"(?i:<!doctype html|<html)",
    ELAN: r"<.*?ANNOTATION_DOCUMENT",
    "XML": r"<\?xml|<[\w:]+(\s+[\w:]+=|>\s*<)",
    SUBTITLES: r"WEBVTT|(\d+\s+)?[-\d:,.]+ *-->",
    "subtitles in another format": r"\[Script Info]|Scenarist_SCC|(\d+:\d\d:\d\d\.\d+,?){2}\s*\n",
    "a list of speakers in RTTM": r"(SPEAKER|SPKR-INFO)\s+\S+\s+\d+\s[^\n]*<NA>",
    JSON: r'[\[{]\s*["\[{]',
}
_TEXTS = {TEXT, SUBTITLES, ELAN}
_POSES = ".pose files, OpenPose folders, or keypoints as .npy, .npz, HDF5, .mat, parquet or CSV"
_FEATURES = ".npy, .npz, HDF5, .mat or safetensors"
_SPANS = "CSV, ELAN's .eaf or its tab-delimited text"
# For each role: the kinds that its reader may get, and what to tell the user to bring.
_ROLES = {
    "video": ({VIDEO, BINARY}, "a video such as .mp4, .mov or .webm"),
    "poses": ({POSE, ARRAYS, PARQUET, TEXT, BINARY}, f"poses as {_POSES}"),
    "features": ({ARRAYS, BINARY}, f"features as {_FEATURES}"),
    "input": ({VIDEO, BINARY}, f"a video; poses as {_POSES}; or features as {_FEATURES}"),
    "table": ({TEXT, JSON}, "a table as text, such as a spreadsheet's 'CSV UTF-8'"),
    "labels": (_TEXTS - {SUBTITLES}, f"labels as {_SPANS}"),
    "predictions": (_TEXTS, f"predictions as .srt, .vtt, {_SPANS}"),
    "subtitles": ({TEXT, SUBTITLES}, "subtitles as .srt or .vtt"),
    "elan": ({ELAN}, "ELAN's .eaf files"),
}


def refuse_other_kind(path: Path, role: str) -> None:
    """Refuse a file that is plainly not for this role. Its reader judges all others."""
    if (kind := kind_of(path)) and kind not in _ROLES[role][0]:
        raise wrong_kind(path, role, kind)


def wrong_kind(path: Path, role: str, kind: str | None = None) -> SigndetError:
    """For a file that the role's reader cannot take, whatever it is."""
    seems = kind or kind_of(path) or "empty"
    return SigndetError(f"{path}: seems to be {seems}. Here signdet takes {_ROLES[role][1]}.")


def kind_of(path: Path) -> str | None:
    """By its first bytes, since names mislead. None for an empty file, or for what is no file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    for kind, signature in _BINARY_KINDS.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    encoding = json.detect_encoding(head)
    text = head.decode(encoding, errors="replace").lstrip()
    # Text in an old code page does not decode as UTF-8 either, so only control codes count there.
    noise = r"[\x00-\x08]" if encoding == "utf-8" else r"[\x00-\x08\ufffd]"
    if len(re.findall(noise, text)) > 1 + len(text) / 100:
        return BINARY
    kinds = (kind for kind, start in _TEXT_KINDS.items() if re.match(start, text, re.DOTALL))
    return next(kinds, TEXT) if text else None
