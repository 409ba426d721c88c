# @package hydra.sweeper.params
model.channels: choice(32, 64, 128)
model.dropout: interval(0, 0.4)
