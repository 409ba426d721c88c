"""Synthetic inputs for `make.sh`: a model.h5 with random weights, poses, videos and arrays."""

from pathlib import Path

import h5py
import numpy as np

from tests.support import files

random = np.random.default_rng(0)

with h5py.File("model.h5", "w") as file:  # in the layout of the published detector
    for name, shape in {
        "lstm/lstm/lstm_cell/kernel": (25, 256),
        "lstm/lstm/lstm_cell/recurrent_kernel": (64, 256),
        "lstm/lstm/lstm_cell/bias": (256,),
        "dense/dense/kernel": (64, 2),
        "dense/dense/bias": (2,),
    }.items():
        # Few different values keep the archive small.
        file[f"model_weights/{name}:0"] = random.choice([-0.25, 0, 0.25], shape).astype("f4")

# Nobody is in the picture from second 1 to second 2.
points = files.skeleton(3, 50, signing=[(0.2, 2.6)])
points[:, [4, 7]] = points[:, [116, 95]]
points[50:100] = 0
files.write_pose("away.pose", points, fps=50)

for folder, column in (("videos", "video"), ("arrays", "features,fps")):
    rows = []
    for number in range(5):
        if folder == "videos":
            pictures = random.integers(0, 255, (2, 4, 4, 3), np.uint8).repeat(4, 0)
            files.write_video(f"videos/{number}.mp4", pictures.repeat(8, 1).repeat(8, 2), fps=4)
            rows.append(f"r{number},s{number},{number}.mp4\n")
        else:
            Path("arrays").mkdir(exist_ok=True)
            np.save(f"arrays/{number}.npy", random.normal(size=(20, 3)).astype("f4"))
            rows.append(f"r{number},s{number},{number}.npy,10\n")
    files.write(f"{folder}/recordings.csv", f"recording,signer,{column}\n{''.join(rows)}")
    labels = "".join(f"r{number},0,1,signing\n" for number in range(5))
    files.write(f"{folder}/labels.csv", f"recording,start,end,label\n{labels}")
