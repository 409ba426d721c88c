_target_: signdet.splits.matched.Matched
seed: 0
ratios: ${dataset.protocol.ratios}
folds: null  # cross-validation: `fold` is test, the next one dev
fold: 0
overlap: 1  # the share of test signers who have other recordings in train
