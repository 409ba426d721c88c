# For one or two people: each recording is cut in time, so the partitions share their signers.
_target_: signdet.splits.by_time.ByTime
ratios: ${dataset.protocol.ratios}
