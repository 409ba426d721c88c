# @package _global_
# One training batch and one dev batch: does it run at all?
debug: fast
trainer:
  fast_dev_run: true
