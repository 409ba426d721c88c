_target_: signdet.splits.original.Original
seed: 0
ratios: ${dataset.protocol.ratios}
folds: null  # cross-validation: `fold` is test, the next one dev
fold: 0
train_signers: null  # train on only so many people; null takes all
shuffle: ${dataset.protocol.shuffle}  # what is dealt at random if the corpus names no partitions
segment_frames: ${oc.select:datamodule.segment_frames,20}
segment_fps: ${oc.select:features.fps,25}
