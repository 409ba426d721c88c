"""Files, scoring, streams and ONNX agree for a model that looks ahead."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import signdet as package
from signdet.corpora.base import Media
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import OPENPOSE
from tests.support.corpora import custom_corpus
from tests.support.files import skeleton, write, write_pose

MIRRORED = [0, 1, 5, 6, 7, 2, 3, 4, *range(8, 95), *range(116, 137), *range(95, 116)]


def trained(folder, *settings):
    """Each person signs for another length of time, or the network would learn that length."""
    root, labels = custom_corpus(folder / "corpus"), "recording,start,end,label\n"
    for index, name in enumerate("abcdef"):
        end = 1.6 + 0.4 * index
        write_pose(root / f"poses/{index}.pose", skeleton(5, 25, [(0.8, end)], x=300 + index))
        labels += f"{name},0.8,{end},signing\n"
    write(root / "labels.csv", labels)
    return package.train(
        *("model=pose_tcn", "dataset=custom", f"dataset.root={root}"),
        *(f"data_dir={folder}/data", f"output_dir={folder}/runs", "workers=1"),
        *("trainer.max_epochs=1", "datamodule.min_steps=60", "augment=none", *settings),
    )


@pytest.fixture(scope="module", params=[0.32, 0])
def detector(request, tmp_path_factory):
    run = trained(tmp_path_factory.mktemp("tcn"), f"model.look_ahead={request.param}")
    detector = package.load(run.folder)
    assert detector.stream().look_ahead == request.param
    return detector


def restless(seconds, fps):
    """With noise, a hand that is lost, and a cut."""
    frames = skeleton(seconds, fps, [(1, 2)])
    frames[..., :2] += np.random.default_rng(0).normal(0, 0.3, frames[..., :2].shape)
    frames[7:12, 95:116, 2] = 0
    frames[-20:, :, :2] *= 2
    return frames


def as_a_stream_would(detector):
    return replace(detector, network=detector.stream_network)


def predicted(detector, frames, fps=25):
    return detector(write_pose(Path("a.pose"), frames, fps)).probabilities


@pytest.mark.parametrize("fps", [10, 25, 30, 50])
def test_signing_is_found_at_its_time_at_any_frame_rate(detector, fps):
    found = predicted(detector, skeleton(4, fps, [(2, 3)]), fps) >= 0.5

    assert len(found) == 50
    assert found[27:36].all() and not found[:23].any() and not found[40:].any()


def test_slow_poses_are_refused_though_the_features_have_their_own_rate(detector):
    with pytest.raises(package.SigndetError, match="runs at 2 fps"):
        predicted(detector, skeleton(8, 2), 2)


def test_a_file_gives_what_was_scored(detector):
    for name, scores in detector.run.scores().items():
        path = detector.run.folder.parents[1] / f"corpus/poses/{'abcdef'.index(name)}.pose"
        np.testing.assert_allclose(detector(path).probabilities, scores.probabilities, atol=1e-5)


@pytest.mark.parametrize(("fps", "seconds"), [(10, 6), (25, 4), (30, 70), (50, 4)])
def test_a_stream_gives_the_files_answer_later(detector, fps, seconds):
    frames, stream = restless(seconds, fps), detector.stream()

    streamed = np.array([stream(frame, 1000 + n / fps) for n, frame in enumerate(frames)])

    row = np.arange(len(frames)) * 25 // (2 * fps) - round(stream.look_ahead * 12.5)
    whole = predicted(as_a_stream_would(detector), frames, fps)
    np.testing.assert_allclose(streamed, np.where(row < 0, 0, whole[row]), atol=1e-3)


def test_empty_frames_bring_out_the_last_answers_and_nothing_grows(detector):
    frames, stream = skeleton(4, 12.5, [(2, 4)]), detector.stream()
    delay = round(stream.look_ahead * 12.5)

    def kept():
        return len(pickle.dumps({**vars(stream), "_network": None}))

    streamed = [stream(frame, n / 12.5) for n, frame in enumerate([*frames, *[None] * 40])]
    size = kept()
    for n in range(300):
        stream(frames[n % 50], 1e6 + n / 25)

    whole = predicted(as_a_stream_would(detector), frames, 12.5)
    np.testing.assert_allclose(streamed[delay:][:50], whole, atol=1e-4)
    assert not any(streamed[delay + 50 :])
    assert kept() < size + 100


def test_a_mirror_image_gives_the_same_answer(detector):
    frames = restless(4, 25)
    mirrored = frames[:, MIRRORED] * (-1, 1, 1) + (2000, 0, 0)

    np.testing.assert_allclose(
        predicted(detector, mirrored), predicted(detector, frames), atol=1e-3
    )


@pytest.mark.parametrize("piece", [1, 7, 200])
@pytest.mark.parametrize("options", [[], ["--stream"]])
def test_onnx_gives_the_files_answer_or_the_streams(signdet, detector, piece, options):
    whole = predicted(as_a_stream_would(detector) if options else detector, restless(4, 25))
    (block,) = detector.extractor.extract(Media(PoseFile(Path("a.pose"))), []).blocks
    signdet("export", detector.run.folder, "--out", "m.onnx", *options)
    session = onnxruntime.InferenceSession("m.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    delay = json.loads(metadata["look_ahead"])["frames"]
    features = np.stack([np.pad(block.values, ((0, delay), (0, 0)))] * 2)
    state = np.zeros(json.loads(metadata["initial_state"])["shape"], np.float32).repeat(2, axis=1)

    parts = []
    for first in range(0, features.shape[1], piece):
        inputs = {"features": features[:, first : first + piece], "state": state}
        part, state = session.run(None, inputs)
        parts.append(part[1])

    np.testing.assert_allclose(np.concatenate(parts)[delay:], whole, atol=1e-5)


def test_repeated_rows_of_flow_stay_in_time(tmp_path):
    detector = package.load(trained(tmp_path, "features=flow", "model.look_ahead=0.2").folder)
    frames = skeleton(4, 12.5, [(2, 3)])
    path = write_pose(Path("a.pose"), frames, 12.5)
    (block,) = detector.extractor.extract(Media(PoseFile(path)), []).blocks

    with torch.no_grad():
        twice = detector.model.probabilities(torch.from_numpy(block.values.repeat(2, axis=0)))

    np.testing.assert_allclose(detector(path).probabilities, twice[1::2], atol=1e-5)


def test_a_skeleton_without_hands_is_one_whose_hands_are_missing(detector):
    frames = restless(4, 25)
    frames[:, [4, 7], :2] = frames[:, [95, 116], :2]
    frames[:, 95:, 2] = 0
    np.save("body.npy", frames[:, :25])
    whole, body = detector.stream(), detector.stream(points=OPENPOSE[:25])

    found = detector("body.npy", fps=25, skeleton="openpose").probabilities

    np.testing.assert_allclose(found, predicted(detector, frames), atol=1e-4)
    assert all(body(one[:25], n / 25) == whole(one, n / 25) for n, one in enumerate(frames))
