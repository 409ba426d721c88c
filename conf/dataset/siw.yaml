# @package _global_
defaults:
  - _shared
  - _self_
  - override /model: vgg_rnn

dataset:
  _target_: signdet.corpora.siw.SiwCorpus
  root: null
  protocol:
    ratios: [80, 10, 10]
    shuffle: segments
