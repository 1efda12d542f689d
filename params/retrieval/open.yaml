# The paper's network at a size that two cores can afford, with the ablations that suit it.
data: vcc2016
training_data: arctic
more_training_data: librispeech
other_language: arabic
conversation: harper-valley
test_sentences: 100
ablations: true
