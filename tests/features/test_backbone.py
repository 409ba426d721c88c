from pathlib import Path

import h5py
import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from torchvision.transforms.v2 import functional

import signdet as package
from signdet.core.errors import SigndetError
from signdet.corpora.base import Media
from signdet.features import encoder
from signdet.features.backbone import Backbone, is_blank
from signdet.features.encoder import up_to_first_dense_layer
from signdet.formats.video import Video
from tests.support.files import pictures_of, plain, write, write_video


def test_vgg_features_match_torchvisions_vgg16_with_the_same_weights(data):
    video = Video(data / "sample/videos/bbaf2n.mpg")
    reference = torchvision.models.vgg16().eval()
    weights = timm.create_model("vgg16.tv_in1k", pretrained=True).state_dict().values()
    shapes = reference.state_dict().items()
    reference.load_state_dict(
        {k: w.reshape(v.shape) for (k, v), w in zip(shapes, weights, strict=True)}
    )
    reference.classifier = reference.classifier[:2]

    def theirs(pictures):
        batch = torch.stack([functional.to_image(np.array(p)) / 255 for p in pictures])
        with torch.no_grad():
            return reference(
                functional.normalize(batch, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
            )

    (block,) = Backbone().extract(Media(video=video), [(1.0, 1.12)]).blocks

    assert (block.first, block.values.shape, block.values.dtype) == (25, (3, 4096), np.float16)
    np.testing.assert_allclose(
        block.values, theirs(video.frames(25, [(25, 28)], 224)), rtol=1e-3, atol=1e-3
    )
    by_pillow = [
        Image.fromarray(p).resize((224, 224), Image.BILINEAR)
        for p in pictures_of(video.path)[25:28]
    ]
    assert (
        torch.cosine_similarity(torch.tensor(block.values).float(), theirs(by_pillow)).min() > 0.99
    )


def test_a_vgg_with_batch_norm_at_an_odd_size_is_timms():
    torch.manual_seed(0)
    model, pictures = timm.create_model("vgg11_bn"), torch.randn(2, 3, 75, 75)
    with torch.no_grad():
        for _ in range(20):  # gives the batch norms statistics of their own
            model.features(2 * torch.randn(2, 3, 32, 32))

        ours = up_to_first_dense_layer(model.eval())(pictures)

        maps = torch.nn.functional.adaptive_avg_pool2d(model.features(pictures), 7)
        expected = model.pre_logits.fc1(maps).relu().flatten(1)
    assert expected.max() > 0.1
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)


def test_lower_precisions_are_near_float32_and_are_other_features(data):
    videos = (Video(data / f"sample/videos/{name}") for name in ("bbaf2n.mpg", "01422.mp4"))
    pictures = np.stack([next(video.frames(25, [(9, 10)], 224)) for video in videos])
    exact = torch.tensor(Backbone().encoder(pictures)).float()

    for name, least in (("bfloat16", 0.997), ("int8", 0.98)):
        backbone = Backbone(precision=name)
        found = backbone.encoder(pictures)

        assert least < torch.cosine_similarity(torch.tensor(found).float(), exact).min() < 1 - 1e-6
        assert backbone.settings() == {**Backbone().settings(), "precision": name}
    np.testing.assert_allclose(backbone.encoder(pictures[1:]), found[1:], rtol=2e-3, atol=0.01)


def test_bfloat16_is_the_same_whether_or_not_the_processor_has_it(monkeypatch):
    def features(has_it):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it})
        torch.manual_seed(0)
        layers = torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(), torch.nn.Conv2d(8, 8, 3)
        network = encoder.in_bfloat16(torch.nn.Sequential(*layers), torch.device("cpu"))
        return network(torch.randn(1, 3, 16, 16)).float()

    assert (features(True) == features(False)).float().mean() > 0.98


def test_a_command_gives_the_same_features_on_any_processor_and_names_a_faster_one(
    signdet, monkeypatch
):
    save_file(timm.create_model("resnet10t").state_dict(), "model.safetensors")
    write_video("corpus/a.mp4", [marked(90)] * 3)
    write("corpus/recordings.csv", "recording,signer,video\na,x,a.mp4\n")
    write("corpus/labels.csv", "recording,start,end,label\na,0,0.1,signing\n")
    command = "prepare", "dataset=custom", "dataset.root=corpus", "features=vgg"
    command += "features.backbone=resnet10t.c3_in1k", "features.weights=.", "features.device=cpu"

    def prepared(folder, has_bfloat16, *settings):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": has_bfloat16})
        signdet(*command, f"data_dir={folder}", *settings)
        assert ("features.precision=bfloat16" in signdet.err) == has_bfloat16
        (path,) = Path(folder).rglob("a.h5")
        with h5py.File(path) as file:
            return path.parent.parent.name, file["features"][:].tobytes()

    assert prepared("a", False) == prepared("b", True)
    assert prepared("c", False) == prepared("d", True, "features.precision=auto")


def marked(colour):
    picture = plain(colour)
    picture[20:28, 30:34] += 30
    return picture


class Brightness(package.VideoExtractor):
    size, batch_size = 32, 4

    def values(self, pictures):
        brightness = pictures.mean(axis=(1, 2))
        pictures[:] = 0  # a user may work in place
        return brightness


def test_pictures_of_one_colour_show_nobody_also_across_batches():
    black, blue = [plain(0)] * 7, [plain((0, 0, 200))] * 3
    video = Video(write_video("a.mp4", [*black, *[marked(0)] * 6, *blue, *black, marked(200)]))

    features = Brightness().extract(Media(video=video), [(0, 0.4), (0.48, 1)])
    list(features.blocks)

    assert features.nobody == [(0, 7), (13, 23)]


def test_a_real_picture_is_not_blank_even_at_a_tenth_of_its_brightness(data):
    for name in ("bbaf2n.mpg", "01422.mp4"):
        picture = next(Video(data / "sample/videos" / name).frames(25, [(9, 10)], 224))

        assert not is_blank(picture // 10)


def test_weights_come_from_a_folder_and_belong_to_the_settings(tmp_path):
    model = timm.create_model("resnet18").eval()
    save_file(model.state_dict(), "model.safetensors")
    backbone = Backbone("resnet18.a1_in1k", weights=str(tmp_path))
    model.reset_classifier(0)
    pixels = (torch.tensor([1.0, 0, 0]) - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )

    ours = backbone.encoder(plain((255, 0, 0), (224, 224))[None])

    expected = model(pixels.view(1, 3, 1, 1).expand(1, 3, 224, 224)).detach()
    np.testing.assert_allclose(ours, expected, rtol=2e-3, atol=1e-3)
    assert backbone.settings() != Backbone("resnet18.a1_in1k").settings()


@pytest.mark.parametrize("name", ["vgg61", "hf-hub:somebody/model", "local-dir:."])
def test_only_timms_own_names_are_backbones(name):
    media = Media(video=Video(write_video("a.mp4", [plain(0)] * 3)))

    with pytest.raises(SigndetError, match="timm does not know"):
        list(Backbone(name).extract(media, [(0, 1)]).blocks)
