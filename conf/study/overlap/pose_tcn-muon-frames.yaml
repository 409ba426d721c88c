# @package _global_
# In a study, a higher rate gives the same dev accuracy in three quarters of the steps.
optimizer:
  lr: 1.1e-2
datamodule:
  min_steps: 110
