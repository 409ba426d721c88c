_target_: signdet.features.flow.Flow
points: ${dataset.protocol.points}  # common, all, body, hands, face, a point's name, or a list
positions: false
keep_points: ${oc.select:datamodule.frame_dropout,false}  # the augmentation needs them
