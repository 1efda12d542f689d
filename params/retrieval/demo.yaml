# Simulated speech, offline, in about a minute.
training_data: demo
other_language: ""
test_sentences: 100
training_sentences: 400
speeds: [1.0]
width: 16
pretraining_epochs: 5
pretrained_wavenet: false
epochs: 8
runs: 1
queries: 30
phrase_codes: compact
