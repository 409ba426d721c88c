from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from torchvision.transforms.v2 import functional

from signdet.core.errors import SigndetError
from signdet.corpora.media import Media
from signdet.features.backbone import Backbone
from signdet.features.vgg import Vgg
from signdet.features.winograd import ConvRelu, Maps
from signdet.formats.video import Video
from tests.support.files import pictures_of, plain, write_video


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


@pytest.mark.parametrize("shape", [(1, 5, 4, 4), (3, 5, 14, 9), (2, 5, 1, 7), (5, 5, 120, 130)])
def test_winograd_is_a_convolution_and_its_border_stays_zero_for_the_next(shape):
    torch.manual_seed(0)
    direct = [torch.nn.Conv2d(channels, 64, 3, padding=1) for channels in (5, 64)]
    expected = torch.randn(shape)
    maps = Maps.of(expected.permute(0, 2, 3, 1).numpy())

    for layer in direct:
        maps = ConvRelu(layer.weight, layer.bias)(maps)
        expected = layer(expected).relu().detach()
        np.testing.assert_allclose(maps.values, expected.permute(0, 2, 3, 1), atol=1e-4)


@pytest.mark.parametrize(
    ("count", "processor"), [(1, "AVX2"), (5, "AVX2"), (1, "AVX512"), (5, "AVX512")]
)
def test_a_vgg_with_batch_norm_at_an_odd_size_is_timms_and_leaves_the_threads_alone(
    count, processor, monkeypatch
):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: processor)
    torch.manual_seed(0)
    model, pictures = timm.create_model("vgg11_bn"), torch.randn(count, 3, 75, 75)
    with torch.no_grad():
        for _ in range(20):  # gives the batch norms statistics of their own
            model.features(2 * torch.randn(2, 3, 32, 32))
        threads = torch.get_num_threads()

        ours = Vgg(model.eval())(pictures)

        maps = torch.nn.functional.adaptive_avg_pool2d(model.features(pictures), 7)
        expected = model.pre_logits.fc1(maps).relu().flatten(1)
    assert expected.max() > 0.1
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads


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
