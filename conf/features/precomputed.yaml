# From the column `features` of recordings.csv (x.npy, x.npz:key or x.h5:key), with `fps`.
_target_: signdet.features.precomputed.Precomputed
# For rows of a sliding window: (window - step) / 2, in seconds. null is 0, but asks if the arrays
# are shorter than their videos.
offset: null
