# @package _global_
# The study that we recommend. Run it with -m; it ends with output_dir/report.html.
defaults:
  - override /split: matched
  - override /hydra/launcher: joblib

resume: true
split:
  folds: 5  # fewer if the corpus is too small for five, unless you give a number

hydra:
  sweeper:
    params:
      seed: 0,1,2
      split.fold: range(${split.folds})
      split.overlap: 0,1
