defaults:
  - _shared
  - _self_

_target_: signdet.corpora.custom.CustomCorpus
root: null
