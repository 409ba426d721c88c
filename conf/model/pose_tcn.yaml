# @package _global_
defaults:
  - override /optimizer: muon
  - override /scheduler: one_cycle
  - override /augment: camera
  - override /features: kinematics

model:
  _target_: signdet.models.pose_tcn.PoseTCN
  channels: 48
  dilations: null  # a layer for each, in frames; null widens [1, 2, 1] to fit the look-ahead
  dropout: 0.1
  look_ahead: 0.32  # seconds, from 0 to 1; a stream answers this much later
  context: 4  # seconds that it sums up before a frame, and in whole files after it too
  fps: ${oc.select:features.fps,null}  # of its input; null takes the usual rate in train
  symmetric: ${oc.select:features.symmetric,false}  # the same weights for the left and right side

optimizer:
  lr: 8.0e-3
datamodule:
  window: 150
  batch_size: 10
  min_steps: 150
  balance_people: true
trainer:
  max_epochs: 2
