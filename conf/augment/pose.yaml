# Drawn anew for each training window. 0 switches one off.
_target_: signdet.datamodules.augment.PoseAugmentation
mirror: 0.5  # the chance of a mirror image, with left and right swapped
rotate: 20  # degrees either way
scale: 0.3  # width and height each change by up to this share
tempo: 0.35  # the speed changes by up to this share
drop_hand: 0.1  # the chance that one hand is missing
shift: 0  # the standard deviation of the person's place, in shoulder widths
cut_off: 0  # the chance that the picture's edge hides the lower points
flicker: 0  # the chance that the hands are lost again and again
drop_arm: 0  # the chance that the arm which is lower is missing, with its hand
drop_hands: 0  # the chance that both hands are missing
