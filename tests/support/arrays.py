"""A corpus of precomputed features, in which one column gives signing away."""

from pathlib import Path

import numpy as np

from tests.support.files import write

FPS = 12.5


def features(seed, signing=(2, 6), width=7, seconds=10):
    values = np.random.default_rng(seed).normal(size=(int(seconds * FPS), width))
    values[int(signing[0] * FPS) : int(signing[1] * FPS), 0] += 6
    return values.astype(np.float32)


def write_array_corpus(folder, signing=(2, 6), signers="abcdefghij", first_seed=0):
    """One recording of ten seconds for each signer, named after them."""
    recordings = "".join(f"rec_{s},{s},{s}.npy,{FPS}\n" for s in signers)
    labels = "".join(f"rec_{s},{signing[0]},{signing[1]},signing\n" for s in signers)
    write(f"{folder}/recordings.csv", f"recording,signer,features,fps\n{recordings}")
    write(f"{folder}/labels.csv", f"recording,start,end,label\n{labels}")
    for seed, signer in enumerate(signers, first_seed):
        np.save(Path(folder, f"{signer}.npy"), features(seed, signing))
