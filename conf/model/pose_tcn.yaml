# @package _global_
defaults:
  - override /optimizer: adamw
  - override /scheduler: one_cycle
  - override /augment: pose
  - override /features: kinematics

model:
  _target_: signdet.models.pose_tcn.PoseTCN
  channels: 32
  dilations: [1, 2, 4, 1]  # a layer for each; it sees twice their sum in frames
  dropout: 0.1
  look_ahead: 0.32  # seconds, from 0 to 1; a stream answers this much later
  fps: ${oc.select:features.fps,null}  # of its input; null takes the usual rate in train
  symmetric: ${oc.select:features.symmetric,false}  # the same weights for the left and right side

optimizer:
  lr: 5.0e-3
datamodule:
  window: 100
  batch_size: 8
trainer:
  max_epochs: 4
