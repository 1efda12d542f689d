# The paper's recordings are not public: set `data` to a table of yours. Three folds come nearest
# to its 70:30 split. It gives no schedule, so this one is simply generous.
data: speechocean
folds: 3
repeats: 10
cnn_repeats: 10
epochs: 100
learning_rate: 0.0003
shuffles: 999
