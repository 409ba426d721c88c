_target_: signdet.splits.independent.SignerIndependent
seed: 0
ratios: ${dataset.protocol.ratios}
folds: null  # cross-validation: `fold` is test, the next one dev
fold: 0
