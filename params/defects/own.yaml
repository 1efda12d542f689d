# For your own data: each network trains until early stopping ends it, and three runs give an
# interval that covers the variation between runs.
folds: 5
repeats: 5
cnn_repeats: 3
epochs: 100
learning_rate: 0.0003
shuffles: 199
