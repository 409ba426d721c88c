# For `signdet evaluate`: the whole corpus is the test set.
_target_: signdet.splits.file.AllForTest
