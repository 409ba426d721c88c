# The model and its features come from the run.
defaults:
  - common
  - _self_
  - dataset: demo
  - split: all
  - model: null  # only there for the datasets that bring one; it is not used
  - features: null
  - datamodule: null

output_dir: runs
same_signers: false  # whether an id names the same person here as in the run's corpus

trainer:
  accelerator: auto
  devices: 1
  deterministic: warn

hydra:
  run:
    dir: ${output_dir}
