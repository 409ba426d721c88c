_target_: signdet.datamodules.frames.FrameDataModule
window: 250  # frames; null trains on whole recordings
batch_size: null  # null follows the corpus's size, from 8 to 64
# The share of frames dropped from each training sequence. A range such as the paper's [0, 0.8]
# draws it uniformly; a number is the standard deviation of a half-normal draw.
frame_dropout: 0
# A small corpus is repeated until an epoch has this many batches; or, if batch_size is null, as
# many windows as this many batches of 8.
min_steps: 100
max_steps: null  # an epoch ends after this many batches; null sets no limit
balance_classes: false  # weigh signing and the rest alike, by the training set
balance_people: false  # draw a person's windows by the root of their time, and join them by `kind`
kind_weights: {}  # with balance_people: {gesture: 2} doubles that kind's weight
num_workers: 0
