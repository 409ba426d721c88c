import numpy as np

from signdet.core.recordings import Recording
from signdet.corpora.base import Media
from signdet.corpora.demo import DemoPoses
from signdet.features.flow import Flow


def spread_between_signers(effect):
    """Of the mean log speed while signing."""
    means = []
    for signer in range(12):
        poses = DemoPoses(0, signer, 0, effect, 400, 25, "common")
        blocks = Flow("hands").extract(Media(poses), []).blocks
        speeds = np.concatenate([block.values for block in blocks])
        signing = Recording("", "", 400, poses.spans()).frame_labels(25, 0, len(speeds)) == 0
        means.append(np.log(speeds[signing][1:]).mean())
    return np.std(means)


def test_signers_differ_as_much_as_the_effect_says_and_not_at_all_at_zero():
    # 100 bouts with a spread of 0.4 leave 0.04 of chance; the habits add about 0.4.
    assert spread_between_signers(0) < 0.07
    assert 0.25 < spread_between_signers(1) < 0.65
