defaults:
  - _shared
  - _self_

_target_: signdet.corpora.custom.CustomCorpus
root: null
# What a long stretch without annotations is. With neither, it stops the job.
complete: false  # it is not signing
partial: false  # it is unlabelled
without_labels: null  # a recording that has no label: not_signing or leave_out; null stops and asks
