# @package hydra.sweeper.params
model.hidden_size: choice(32, 64, 128)
model.dropout: interval(0, 0.6)
