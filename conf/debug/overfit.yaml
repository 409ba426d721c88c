# @package _global_
# The same batch again and again: the training loss should fall towards 0.
debug: overfit
early_stopping:
  patience: ${trainer.max_epochs}
trainer:
  max_epochs: 5
