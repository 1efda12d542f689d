# What Cheah and Ahmad (2017) report. The fields are those of speechlab.notebook.claims.ClaimText.
L1:
  statement: On clean speech the fuzzy predictor's error all but vanishes, and LPC's does not
  paper: an error level about 320 dB below LPC's (-350 dB against -30 dB)
  quantity: >-
    LPC's error level minus FRLS's, in dB, for the error and the forgetting factor from 0.1 to 1
    that favour FRLS most
  ours: an error level {0:.1f dB|lower/higher} at best
  paper_value: 320
  rule_change: &factor_range >-
    Factors below 0.1 were excluded after a result showed that they compare rounding errors.
L2:
  statement: FRLS with two past samples predicts better than LPC with ten
  paper: better by about 320 dB
  quantity: FRLS's prediction gain minus LPC's, in dB, with factors tuned on other speakers
  ours: "{0:.1f dB|better/worse}, and {equal_order:.1f dB|better/worse} than LPC with two"
  paper_value: 320
L3a:
  statement: At 10 dB SNR, FRLS with three memberships is far more accurate than LPC
  paper: better by 10 dB
  quantity: &noisy_margin >-
    LPC's error level minus FRLS's in noise, in dB, for the error and the forgetting factor from 0.1
    to 1 that favour FRLS most
  ours: "{0:.1f dB|better/worse} at best"
  paper_value: 10
  rule_change: *factor_range
L3b:
  statement: At 10 dB SNR, FRLS with six memberships is far more accurate than LPC
  paper: better by 30 dB
  quantity: *noisy_margin
  ours: "{0:.1f dB|better/worse} at best"
  paper_value: 30
  rule_change: *factor_range
L4:
  statement: More membership functions give a visibly better spectrogram
  paper: closer to the original with 6 than with 3, judged by eye
  quantity: >-
    How much closer twice the memberships bring the spectrogram to the original in noise, in dB, for
    the error and the forgetting factor from 0.1 to 1 that favour them most
  ours: "{0:.2f dB|closer/farther} at best"
  rule_change: >-
    The threshold was raised from 0 to 1 dB, and the factor is now chosen as for L1, after a gain
    too small to see had passed.
