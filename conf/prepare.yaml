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
  - experiment: null

shards: 1
shard: 0

hydra:
  run:
    dir: ${data_dir}
  sweep:
    dir: ${data_dir}/.sweeps/${sweep}
