_target_: signdet.splits.matched.Matched
seed: 0
ratios: ${dataset.protocol.ratios}
folds: null  # cross-validation: `fold` is test, the next one dev
fold: 0
train_signers: null  # train on only so many people; null takes all
overlap: 1  # the share of test signers who have other recordings in train
# A signer's only recording is cut in two, with at least so many seconds between the parts.
# null tests only people with several recordings.
pause: 1
