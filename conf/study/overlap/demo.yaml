# @package _global_
# What `experiment=overlap` adds for this corpus: a training of fixed length. Nothing that it learns
# about the signers helps on dev, so early stopping would often keep a model that has hardly begun.
trainer:
  max_epochs: 1
datamodule:
  min_steps: 600
