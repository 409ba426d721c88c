# @package _global_
# The detector that comes in the package. dataset.root is the folder that holds these corpora.
defaults:
  - override /model: pose_tcn
  - override /dataset: several

dataset:
  same_signers: true  # WLASL's people are in two of them
  corpora:
    - wild
    - {root: sample, columns: {kind: single}, train_only: true}
    - {root: wlasl-signs, columns: {kind: single}, train_only: true}
    - {root: word-game, columns: {kind: conversation}, train_only: true}
    # Its labels are single signs, but all of it lies inside signed sentences.
    - {root: dgs-signs, label: signing, columns: {kind: continuous}, train_only: true}

model:
  channels: 64
  dilations: [1, 2, 4, 4]
  look_ahead: 0.88
optimizer:
  weight_decay: 0.3
datamodule:
  batch_size: 16
  min_steps: 200
