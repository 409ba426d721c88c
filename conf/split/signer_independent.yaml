_target_: signdet.splits.independent.SignerIndependent
seed: 0
ratios: ${dataset.protocol.ratios}
folds: null  # cross-validation: `fold` is test, the next one dev
fold: 0
train_signers: null  # train on only so many people; null takes all
