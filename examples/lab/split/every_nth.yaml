_target_: lab.schemes.EveryNth
nth: 5
