_target_: signdet.splits.file.FromFile
path: ???  # a table with recording,split and optionally start,end; or a folder of lists
by_overlap: false  # also score test_seen and test_unseen
independent: false  # stop unless the partitions share no signer
