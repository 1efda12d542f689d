# The minimum and maximum of each metric of the demo. Chance is 0.25, or an AUC of 0.5.
# The simulation is built to show the notebook's lessons, each by 0.08 or more.
cnn_leakage: [0.08, 0.6]  # a split by word inflates the CNN's score
forest_leakage: [0.4, 0.75]  # and the forest's even more
voice_lead_over_cnn: [0.08, 0.5]  # the voice features beat the CNN
cnn_lead_over_covariates: [-0.3, 0.05]  # and the CNN is no better than a file's duration
balanced_accuracy: [0.33, 0.65]
leaking_balanced_accuracy: [0.65, 1.0]
voice_balanced_accuracy: [0.68, 0.9]
overconfidence: [-0.3, 0.1]
demo_cnn_auc: [0.6, 0.85]
demo_auc: [0.85, 0.97]
demo_duration_auc: [0.8, 0.9]
demo_covariates_auc: [0.76, 0.83]
