defaults:
  - common
  - _self_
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
