defaults:
  - _shared
  - _self_

_target_: lab.corpora.Studio
root: ???
