# @package _global_
# Each trial returns its best epoch's dev objective, and none scores the test set.
defaults:
  - override /hydra/sweeper: optuna

search: optuna
test: false

hydra:
  mode: MULTIRUN
  sweeper:
    direction: ${better:${early_stopping.monitor}}
    n_trials: 20
    n_jobs: 1
    max_failure_rate: 1.0  # a trial that fails is listed in the report, and the search goes on
    sampler:
      seed: 0
      n_startup_trials: 5
    params:
      optimizer.lr: tag(log, interval(1e-4, 3e-2))
