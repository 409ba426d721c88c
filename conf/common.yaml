# What `train` and `prepare` share.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

data_dir: data
workers: null  # processes that compute pose features; null uses all cores
sweep: null  # names one command's jobs; the command makes it up

hydra:
  output_subdir: null
  job:
    chdir: false
  sweep:
    subdir: .
