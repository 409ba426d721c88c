# A later group may replace the choice of an earlier one: a dataset brings its model, and a model
# its features. The command line wins over all of them.
defaults:
  - common
  - _self_
  - features: flow
  - datamodule: frames
  - model: pose_lstm
  - dataset: demo
  - split: signer_independent
  - logger: csv
  - experiment: null

seed: 0  # of the weights, the batches and dropout; the split has its own
output_dir: runs
resume: false

optimizer:
  _target_: torch.optim.Adam
  lr: 1.0e-3

early_stopping:
  _target_: signdet.callbacks.best_on_dev.Stopping
  monitor: accuracy  # or loss; always on dev
  patience: 5

# Any other argument of Lightning's Trainer can be given too.
trainer:
  max_epochs: 50
  accelerator: auto
  devices: 1
  precision: 32-true
  deterministic: warn
  num_sanity_val_steps: 0
  enable_progress_bar: false
  enable_model_summary: false

hydra:
  run:
    dir: ${output_dir}
  sweep:
    dir: ${output_dir}/.sweeps/${sweep}
