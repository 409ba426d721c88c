defaults:
  - original
  - _self_

by_overlap: true
