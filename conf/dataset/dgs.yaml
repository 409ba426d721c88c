defaults:
  - _shared
  - _self_

_target_: signdet.corpora.dgs.DgsCorpus
root: null
labels: translations  # or glosses
fps: {}  # the pose frame rate by document, where it is not the known one

protocol:
  shuffle: nothing  # `original` is the official lists
  points: all
