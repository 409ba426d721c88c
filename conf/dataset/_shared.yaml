# @package dataset
signers: null  # a table with `recording,signer` that replaces the corpus's own ids
exclude: []  # recordings to leave out
skip_bad: false  # go on without the recordings that cannot be read, and list them

# The defaults that this corpus gives to the split and the features.
protocol:
  ratios: [60, 20, 20]
  shuffle: recordings
  points: common
