_target_: signdet.datamodules.frames.FrameBatches
window: 250  # frames; null trains on whole recordings
batch_size: null  # null follows the corpus's size, from 8 to 64
frame_dropout: 0  # standard deviation of the share of frames dropped; the paper has 0.3
min_steps: 100  # a small corpus is repeated until an epoch has this many batches
num_workers: 0
