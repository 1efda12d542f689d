# The claims of Pal and Sankarasubbu (2020). speechlab.notebook.claims.ClaimText explains the fields.
C1a:
  statement: Cough and symptoms together find the people who have COVID-19
  paper: an accuracy of 0.968 and a specificity of 0.950, so a sensitivity above both
  quantity: The fused network's sensitivity
  ours: >-
    a sensitivity of {0:.3f}; the accuracy is {accuracy:.3f},
    or {leaking_accuracy:.3f} on random segments, which leak
  null_value: 0.5
  paper_value: 0.968  # the least sensitivity that the paper's two figures allow
  rule_change: Sensitivity and specificity were first judged together, against the same threshold.
  not_tested: the data has no symptoms
C1b:
  statement: Cough and symptoms together clear the people who do not have COVID-19
  paper: a specificity of 0.950
  quantity: The fused network's specificity
  ours: a specificity of {0:.3f}
  null_value: 0.5
  paper_value: 0.95
  rule_change: Sensitivity and specificity were first judged together, against the same threshold.
  not_tested: the data has no symptoms
C2a:
  statement: Both inputs together beat the symptoms alone
  paper: the fused model scores highest
  quantity: The fused network's AUC less that of the symptoms' network, among matched people
  ours: its AUC is {0:.3f|higher/lower}, among {speaker_count} people
  rule_change: Both parts of C2 were first judged together, and among everyone.
  not_tested: the data has no symptoms
C2b:
  statement: Both inputs together beat the cough alone
  paper: the fused model scores highest
  quantity: The fused network's AUC less that of the cough's network, among matched people
  ours: its AUC is {0:.3f|higher/lower}, among {speaker_count} people
  rule_change: Both parts of C2 were first judged together, and among everyone.
  not_tested: the data has no symptoms
C3:
  statement: The model separates four types of cough
  paper: it tells COVID-19, asthma, bronchitis and health apart
  quantity: The lowest recall of any class
  ours: a lowest recall of {0:.2f}, among the classes {classes}
  rule_change: With other classes than the paper's, the claim was first judged on those.
  not_tested: the data has fewer than three classes
C4:
  statement: The masks show which symptoms drive a prediction
  paper: the masks of two people are shown
  quantity: >-
    The change in the fused network's probability when each person's most attended symptom is
    deleted, divided by the change when a random one is
  ours: >-
    deleting the most attended symptom changes a person's probability {0:.1f} times as much as
    deleting a random one; with another person's masks the ratio is {swapped:.1f}
  null_value: 1
  rule_change: >-
    This deletion test replaces a rank correlation with permutation importance, whose threshold had
    been lowered after a result was seen. Its own threshold was fixed before its first run.
  not_tested: the data has fewer than three symptoms
C5a:
  statement: COVID-19 coughs carry more energy in phase 2
  paper: seen in a plot of mean energy
  quantity: The level of phase 2 against the burst in dB, positives less negatives, adjusted by regression
  ours: phase 2 is {0:.1f dB|louder/softer}, among {speaker_count} people, adjusted for {covariates}
  rule_change: &phase_rule_change >-
    Both phases were first judged together, among matched people, and phase 3 was the last quarter
    of the cough.
C5b:
  statement: COVID-19 coughs carry more energy in phase 3
  paper: seen in a plot of mean energy
  quantity: The level of phase 3 against the burst in dB, positives less negatives, adjusted by regression
  ours: >-
    phase 3 is {0:.1f dB|louder/softer}, among the {speaker_count} people who have one, adjusted
    for {covariates}
  rule_change: *phase_rule_change
