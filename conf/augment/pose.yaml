# Drawn anew for each training window. 0 switches one off.
_target_: signdet.datamodules.augment.PoseAugmentation
mirror: 0.5  # the chance of a mirror image, with left and right swapped
rotate: 20  # degrees either way
scale: 0.3  # width and height each change by up to this share
tempo: 0.35  # the speed changes by up to this share
drop_hand: 0.1  # the chance that one hand is missing
