# The paper's network and schedule, for a GPU. With THCHS-30, set `data` and `training_data` to the
# directory that holds data/, and `more_training_data` to "". With `trained`, the codes of
# `python -m speechlab.train` are judged instead, without the ablations.
data: vcc2016
training_data: arctic
more_training_data: librispeech
test_sentences: 100
training_sentences: 750
width: 128
stacks: 3
full_length: true
frame_step: 1
quick_start: false
pretraining_epochs: 100
epochs: 50
ablations: true
runs: 3
queries: 500
