_target_: signdet.features.flow.Flow
points: ${dataset.protocol.points}  # common, all, body, body_25, hands, face, a point's name, or a list
positions: false
# Any augmentation needs them.
keep_points: ${oc.select:augment._target_,${oc.select:datamodule.frame_dropout,false}}
min_visibility: 0.5  # MediaPipe's body points at or below it are missing; 0 keeps its guesses
max_jump: 0.3  # a shoulder's longest step in shoulder widths; more is a cut. null allows any
estimation_fps: null  # in a video, estimate only about so many poses a second; null takes every frame
