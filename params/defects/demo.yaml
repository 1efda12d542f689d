# Simulated children, offline. These are the values of the notebook's "auto" parameters.
second_data: ""
folds: 3
repeats: 1
cnn_repeats: 1
epochs: 7
learning_rate: 0.001
shuffles: 19
