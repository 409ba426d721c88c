# @package _global_
defaults:
  - override /callbacks: watch
  - override /optimizer: adamw
  - override /scheduler: cosine
  - override /augment: pose
  - override /features: wrists
  - override /model: encoder
  - override /split: every_nth

trainer:
  max_epochs: 4
optimizer:
  lr: 0.01
