_target_: signdet.features.kinematics.Kinematics
# Of each hand: the wrist, the five fingertips and the two outer knuckles. common takes all 21.
points: [
  body/left_elbow, body/left_wrist, left_hand/0, left_hand/4, left_hand/8, left_hand/12,
  left_hand/16, left_hand/20, left_hand/5, left_hand/17,
  body/right_elbow, body/right_wrist, right_hand/0, right_hand/4, right_hand/8, right_hand/12,
  right_hand/16, right_hand/20, right_hand/5, right_hand/17,
]
fps: 12.5  # of the features, whatever the source's
handshape: true  # describe a hand in units of its own size, with distances between its joints
symmetric: true  # mirror the right side, so that the values of both sides mean the same
min_visibility: 0.5  # MediaPipe's body points at or below it are missing; 0 keeps its guesses
max_jump: 0.3  # a shoulder's longest step in shoulder widths; more is a cut. null allows any
