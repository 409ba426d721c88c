_target_: signdet.datamodules.segments.SegmentDataModule
segment_frames: 20
batch_size: 32
balance_classes: true
min_steps: 20  # a small corpus is repeated until an epoch has this many batches
num_workers: 0
