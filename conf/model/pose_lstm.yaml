_target_: signdet.models.pose_lstm.PoseLSTM
hidden_size: 64
dropout: 0.5
