# The claims of Beguš (2020). speechlab.notebook.claims.ClaimText explains the fields.
W1:
  statement: Generated voice onset time (VOT) is shorter after [s]
  paper: 56.2 ms without [s], and 26.8 ms shorter with it
  quantity: The mean VOT without [s], less that after [s], in ms
  paper_value: 26.8
  ours: >-
    {plain_vot_ms:.1f} ms without [s], and {0:.1f ms|shorter/longer} with it. The annotator is
    validated on real and simulated speech, not on generated speech. In the half of the tokens that
    it is most confident of, VOT is {confident_gap:.1f ms|shorter/longer}
W2a:
  statement: The generator makes [s] with no stop (#sV), which it never heard
  paper: occasionally, with one example
  quantity: "The excess of #sV over the annotator's false alarms in the training data, per 100 clips"
  ours: &excess >-
    an excess of {0:z.2f} per 100 clips. The annotator flags {flagged_outputs:,} of {output_count:,}
    outputs, and {flagged_clips:,} of {clip_count:,} training clips
  not_tested: &needs_training_data it needs the generator's own training data
  rule_change: &split_forms >-
    After a first result, the three forms were split into three claims with the same threshold.
W2b:
  statement: The generator makes two stops in a row (#TTV), which it never heard
  paper: occasionally, with one example
  quantity: "The excess of #TTV over the annotator's false alarms in the training data, per 100 clips"
  ours: *excess
  not_tested: *needs_training_data
  rule_change: *split_forms
W2c:
  statement: The generator makes stops that are aspirated after [s]
  paper: "three of 34 #sTV have a longer VOT than any in training"
  quantity: "The excess of #sTV with a longer VOT than 99% of those in training, per 100 clips"
  ours: *excess
  not_tested: *needs_training_data
  rule_change: *split_forms
W3:
  statement: Seven latents are the main ones that predict [s]
  paper: >-
    [s] in 7.13% of outputs, and a clear drop in effect after the seventh latent, although the
    author calls the cutoff somewhat arbitrary
  quantity: The seven's share of the sum of the squared slopes, on a new sample
  ours: >-
    [s] in {s_rate:.0%} of outputs. The seven carry {0:.0%} of the effect, and the top seven axes of
    a random rotation carry {rotated_share:.0%}
  rule_change: >-
    It replaces the ratio of the seventh slope to the eighth, which was too noisy to give a verdict.
W4:
  statement: Setting those seven latents brings out [s]
  paper: "[s] in 73% of outputs"
  quantity: The share of new outputs with [s]
  paper_value: 0.73
  ours: >-
    [s] in {0:.0%} of outputs, from {s_rate:.0%}. Seven random latents, each set in its direction of
    [s], already give {random_rate:.0%}
W5a:
  statement: One latent pushed to a magnitude of 15 brings out [s]
  paper: "[s] in 87% of outputs"
  quantity: &best_latent The share of new outputs with [s], for the best of the seven latents
  paper_value: 0.87
  ours: &push >-
    [s] in {0:.0%} of outputs, and a well-formed #sTV in {push.stv_rate:.0%}. The trials'
    spectrograms differ from each other {push.diversity:.2f} times as much as without the push
  rule_change: &split_magnitudes >-
    After a first result, the two magnitudes were split into two claims with the same threshold,
    and moved to generators that do not normalize their latents.
W5b:
  statement: One latent pushed to a magnitude of 25 brings out [s]
  paper: "[s] in 96% of outputs"
  quantity: *best_latent
  paper_value: 0.96
  ours: *push
  rule_change: *split_magnitudes
W6:
  statement: Frication fades steadily along a latent
  paper: along six of the seven latents
  quantity: The mean slope of the intensity ratio along a path, without its last step
  sign: -1
  ours: >-
    a slope of {0:z.4f} over {path_count:,} paths, where 0.004 is about 1 dB. With the last step it
    is {full_slope:z.4f}
  rule_change: >-
    It replaces a count of the latents whose two ends differ, which was too noisy to give a verdict.
W7:
  statement: The seven latents shape the frication's spectrum differently
  paper: pairs of latents differ in the trajectories of its spectral moments, most at the strong end
  quantity: The number of pairs of latents that differ in the trajectory of a spectral moment
  ours: >-
    {0:.1f} of the 21 pairs differ. The threshold is low, and the count grows with the number of
    paths. The latents' centres of gravity have a standard deviation of {spreads_hz[0]:.0f} Hz at
    the strong end, and {spreads_hz[1]:.0f} Hz at the weak end
