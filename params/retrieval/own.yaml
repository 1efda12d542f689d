# Your own recordings. The paper's network is trained only if you set training_data.
training_data: ""
test_sentences: 1000
training_sentences: 1132
width: 32
pretraining_epochs: 8
epochs: 16
runs: 3
queries: 500
phrase_codes: whisper
