# @package _global_
# The detector that comes in the package. dataset.root is the folder that holds these corpora.
defaults:
  - override /model: pose_tcn
  - override /dataset: several

dataset:
  same_signers: true  # WLASL's people are in two of them
  protocol:
    ratios: [80, 10, 10]  # of wild; dev calibrates
  corpora:
    - wild
    - {root: sample, columns: {kind: dictionary}, train_only: true}
    - {root: wlasl-signs, columns: {kind: dictionary}, train_only: true}
    - {root: word-game, columns: {kind: game}, train_only: true}
    # Its labels are single signs, but all of it lies inside signed sentences.
    - {root: dgs-signs, label: signing, columns: {kind: dialogue}, train_only: true}

model:
  channels: 64
  dilations: [1, 2, 4, 4]
  look_ahead: 0.88
augment:
  shift: 0.15
  flicker: 0.15
  drop_arm: 0.25
loss:
  offset: 1.2  # it takes new people's gestures for signing more often than the reverse
optimizer:
  weight_decay: 0.5
datamodule:
  batch_size: 12
  min_steps: 1200
  kind_weights:  # gesture and continuous signing, the hard pair, get half of the windows
    gesture: 1.5
    single: 0.6
    activity: 0.6
    rest: 0.4
    dictionary: 0.1
    game: 0.4
    dialogue: 0.4
trainer:
  max_epochs: 1
