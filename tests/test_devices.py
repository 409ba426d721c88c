import pytest
import torch

from signdet.core.errors import SetupError
from signdet.system.devices import check_device
from tests.support.corpora import siw_corpus


def test_a_working_device_is_named_and_no_random_number_is_used():
    before = torch.get_rng_state()

    assert check_device(torch.device("cpu"), "trainer.accelerator") == "cpu"
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("name", ["meta", "cuda:99"])  # the first holds tensors but cannot compute
def test_a_device_that_cannot_compute_is_refused_in_one_line(name):
    with pytest.raises(SetupError, match=r"Set trainer\.accelerator=cpu") as refusal:
        check_device(torch.device(name), "trainer.accelerator")

    assert name in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["meta", "gpu"])
def test_picture_features_check_their_device_first(signdet, name):
    siw_corpus("siw")

    message = signdet.fails("prepare", "dataset=siw", "dataset.root=siw", f"features.device={name}")

    assert "features.device" in message and len(message.splitlines()) == 1
