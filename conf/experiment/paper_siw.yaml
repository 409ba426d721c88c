# @package _global_
# Pal et al. 2023, Tables 4 and 8. Run it with -m.
defaults:
  - override /model: vgg_rnn
  - override /dataset: siw

datamodule:
  min_steps: 1
early_stopping:
  monitor: loss
  patience: 5
trainer:
  max_epochs: 50

hydra:
  sweeper:
    params:
      split: original,signer_independent
