defaults:
  - _shared
  - _self_

_target_: signdet.corpora.dgs.DgsCorpus
root: null
labels: translations  # or glosses
fps: {}  # the pose frame rate by document, where the transcript does not tell it

protocol:
  shuffle: nothing  # `original` is the official lists
  points: all
