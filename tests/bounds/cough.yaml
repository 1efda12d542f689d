# The lower and upper bound of each metric of the demo. Trained networks get wider bounds, because
# their weights differ between processors.

# The notebook's lesson: the date beats the cough, and matching on the date lowers the cough.
date_lead_over_cough: [0.08, 0.21]
date_lead_over_network_cough: [0.08, 0.21]
cough_matching_drop: [0.08, 0.17]
network_cough_matching_drop: [0.08, 0.30]

task4_balanced_accuracy: [0.62, 0.80]
mask_fidelity: [0.15, 0.95]
mask_ceiling: [0.60, 0.66]
mask_stability: [0.15, 0.95]

network_cough_auc: [0.75, 0.87]
network_symptoms_auc: [0.87, 1.00]
network_fused_auc: [0.92, 1.00]
network_fusion_gain: [-0.02, 0.09]
cough_auc: [0.745, 0.805]
symptoms_auc: [0.93, 0.98]
fused_auc: [0.91, 0.97]
date_auc: [0.93, 0.98]
conditions_auc: [0.42, 0.48]
fusion_gain: [-0.03, 0.01]

network_cough_matched_auc: [0.53, 0.71]
network_symptoms_matched_auc: [0.88, 1.00]
network_fused_matched_auc: [0.89, 1.00]
cough_matched_auc: [0.605, 0.665]
symptoms_matched_auc: [0.96, 1.00]
fused_matched_auc: [0.90, 0.96]
date_matched_auc: [0.485, 0.545]
conditions_matched_auc: [0.435, 0.495]
fusion_matched_gain: [-0.095, -0.045]

network_cough_late_auc: [0.47, 0.65]
network_symptoms_late_auc: [0.82, 0.97]
network_fused_late_auc: [0.88, 1.00]
cough_late_auc: [0.54, 0.60]
symptoms_late_auc: [0.91, 0.97]
fused_late_auc: [0.92, 0.98]
date_late_auc: [0.795, 0.855]
fusion_late_gain: [-0.01, 0.03]
