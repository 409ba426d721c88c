# @package _global_
# The settings of `signdet teach`.
defaults:
  - override /dataset: custom
  - override /split: by_time
  - override /optimizer: adam
  - override /scheduler: one_cycle

split:
  ratios: [80, 20, 0]  # the second share of each recording's checked time is held back
optimizer:
  lr: 1.0e-3
datamodule:
  batch_size: 8
  min_steps: 200
  max_steps: null
trainer:
  max_epochs: 1
callbacks:
  rehearsal:
    _target_: signdet.training.rehearsal.Rehearsal
    weight: 24  # of keeping the earlier answers, against 1 for the labels
    sequences: 4  # in a step, of each class
    frames: 100
