defaults:
  - _shared
  - _self_

_target_: signdet.corpora.custom.CustomCorpus
root: null
complete: false  # true if the ELAN files are annotated to their end
without_labels: null  # a recording that has no label: not_signing or leave_out; null stops and asks
