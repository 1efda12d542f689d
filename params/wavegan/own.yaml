# Three training runs, as a verdict needs, and at least the paper's sample sizes.
trainings: 3
outputs: 3800
test_outputs: 6200
trials: 200
sets: 50
