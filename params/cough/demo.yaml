# Simulated coughs, offline. These are the values of the parameters whose default is "auto".
second_data: ""
match_on: [date]
folds: 3
repeats: 1
members: 2
mask_runs: 3
shuffles: 19
