# As `pose`, with what goes wrong in video that was not made for research.
defaults:
  - pose
  - _self_

rotate: 15
scale: 0.25
tempo: 0.3
drop_hand: 0.03
shift: 0.1
cut_off: 0.12
flicker: 0.2
drop_hands: 0.04
