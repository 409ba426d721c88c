defaults:
  - common
  - _self_
  - optimizer: adam
  - scheduler: none
  - loss: cross_entropy
  - augment: none
  - features: flow
  - datamodule: frames
  - model: pose_lstm
  - dataset: demo
  - split: null  # not used, but a preset may choose one
  - experiment: null

shards: 1
shard: 0

hydra:
  run:
    dir: ${data_dir}
  sweep:
    dir: ${data_dir}/.sweeps/${sweep}
