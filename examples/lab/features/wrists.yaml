_target_: lab.features.Wrists
fastest: 10
