# @package hydra.sweeper.params
model.hidden_size: choice(128, 256, 512)
model.dropout: interval(0, 0.6)
model.dense_dropout: interval(0, 0.6)
