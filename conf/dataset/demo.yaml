# Synthetic: generated skeletons, no real person and no real sign.
defaults:
  - _shared
  - _self_

_target_: signdet.corpora.demo.DemoCorpus
signer_effect: 1  # how strong each signer's own habits are; at 0 all are alike
regulars: 20  # signers with several recordings
takes: 8  # how many each of them has
visitors: 60  # signers with one recording
seconds: 20
fps: 25
skeleton: common  # or openpose, with 137 points
seed: 0
