_target_: signdet.splits.file.FromFile
path: ???  # columns recording,split and optionally start,end
by_overlap: false  # also score test_seen and test_unseen
independent: false  # stop unless the partitions share no signer
