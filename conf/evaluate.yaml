# The model and its features come from the run.
defaults:
  - common
  - _self_
  # Not used, but a dataset that brings a model needs these groups before it.
  - features: null
  - datamodule: null
  - model: null
  - dataset: demo
  - split: all

output_dir: runs
same_signers: true  # false if the same ids name other people in the run's corpus

trainer:
  accelerator: auto
  devices: 1
  deterministic: warn
