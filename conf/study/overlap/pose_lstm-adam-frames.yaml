# @package _global_
# In a study, a higher rate and shorter epochs give the same dev accuracy in a third of the steps.
optimizer:
  lr: 4.0e-3
datamodule:
  min_steps: 40
