# @package _global_
# One epoch, and a table of where its time went.
debug: profile
trainer:
  max_epochs: 1
  profiler: simple
