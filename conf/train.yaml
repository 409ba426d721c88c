# A later group may replace the choice of an earlier one: a dataset brings its model, and a model
# its features. The command line wins over all of them.
defaults:
  - common
  - _self_
  - callbacks: null
  - optimizer: adam
  - scheduler: none
  - loss: cross_entropy
  - augment: none
  - features: flow
  - datamodule: frames
  - model: pose_lstm
  - optional study@_global_: ${experiment}/${model}-${optimizer}-${datamodule}
  - dataset: demo
  - split: signer_independent
  - logger: csv
  - experiment: null
  - optional study: ${experiment}/${dataset}
  - search: null
  - optional search_space: ${search}/${model}
  - debug: null

seed: 0  # of the weights, the batches, augmentation and dropout; the split has its own
output_dir: runs
resume: false
test: true  # false leaves the test set unscored
init_from: null  # a run whose weights to start from
same_signers: true  # false if the same ids name other people in the corpus of an earlier run
search: null
debug: null
callbacks: {}  # each under a name of your choice, as in +callbacks.mine._target_=module.Class

paths:
  output_dir: "{run}/logs"  # for the YAML of loggers and callbacks; {run} is the run's folder

early_stopping:
  _target_: signdet.callbacks.best_on_dev.Stopping
  monitor: accuracy  # or loss, f1, auroc or another metric; always on dev
  patience: 5

# Any other argument of Lightning's Trainer can be given too.
trainer:
  max_epochs: 50
  accelerator: auto
  devices: 1
  precision: 32-true
  deterministic: warn
  num_sanity_val_steps: 0
  enable_progress_bar: true  # at a terminal
  enable_model_summary: false

hydra:
  callbacks:
    summary:
      _target_: signdet.commands.hydra_app.SweepFolder
  run:
    dir: ${output_dir}
  sweep:
    dir: ${output_dir}/.sweeps/${sweep}
