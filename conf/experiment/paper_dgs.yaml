# @package _global_
# Pal et al. 2023, Tables 1 to 3 and 7. Run it with -m.
defaults:
  - override /model: pose_lstm
  - override /dataset: dgs

datamodule:
  window: null
  batch_size: 8
  frame_dropout: [0, 0.8]  # each video keeps from 20 to 100 % of its frames
  min_steps: 128
  max_steps: 128
early_stopping:
  monitor: accuracy
  patience: 3
trainer:
  max_epochs: 100

hydra:
  sweeper:
    params:
      split: original,overlap_subset,signer_independent
