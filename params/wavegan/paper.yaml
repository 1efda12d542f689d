# The published network and schedule, for a GPU. Set `data` to your TIMIT directory, if you have
# one. With `trained`, the generators of `python -m speechlab.train` are judged instead.
data: librispeech
retrain: true
recipe: published
steps: 12255
trainings: 3
outputs: 3800
test_outputs: 6200
trials: 100
sets: 29
