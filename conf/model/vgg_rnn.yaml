# @package _global_
defaults:
  - override /features: vgg
  - override /datamodule: segments

model:
  _target_: signdet.models.vgg_rnn.VggRNN
  hidden_size: 256
  dropout: 0.3
  dense_size: 64
  dense_dropout: 0.4
