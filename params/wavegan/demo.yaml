# Simulated onsets, and one pretrained generator.
trainings: 1
outputs: 600
test_outputs: 300
trials: 40
sets: 6
