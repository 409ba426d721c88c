# From the column `features` of recordings.csv (x.npy, x.npz:key or x.h5:key), with `fps`.
_target_: signdet.features.precomputed.Precomputed
offset: 0  # seconds; for rows of a sliding window, (window - step) / 2
