defaults:
  - _shared
  - _self_

_target_: signdet.corpora.custom.CustomCorpus
root: null
complete: false  # true if the ELAN files are annotated to their end
