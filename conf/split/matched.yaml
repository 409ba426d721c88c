_target_: signdet.splits.matched.Matched
seed: 0
ratios: ${dataset.protocol.ratios}
overlap: 1  # the share of test signers who have other recordings in train
