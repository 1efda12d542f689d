# The claims of Li and Huang (2024). speechlab.notebook.claims.ClaimText explains the fields.
R1:
  statement: The network finds a sentence in other voices
  paper: mAP 0.912
  paper_value: 0.912
  quantity: The network's mAP in clean speech
  ours: mAP {0}
  not_tested: the network is trained only if `training_data` is set
  rule_change: &must_beat_dtw >-
    After earlier results, the rule was tightened: the network must also beat DTW.
R2a:
  statement: The pre-trained network beats a Bi-LSTM that has no pre-training
  paper: mAP higher by 0.602
  paper_value: 0.602
  quantity: The network's mAP, less the Bi-LSTM's
  ours: mAP {0:.3f|higher/lower} than with a Bi-LSTM, a lead that includes the effect of pre-training
  not_tested: &without_ablations the ablations are trained only if `ablations` is set, and `trained` is not
  rule_change: *must_beat_dtw
R2b:
  statement: The network beats a Bi-LSTM when neither is pre-trained
  paper: mAP higher by 0.476, from its Tables 1 and 3
  paper_value: 0.476
  quantity: The network's mAP with no pre-training, less the Bi-LSTM's
  ours: mAP {0:.3f|higher/lower} than with a Bi-LSTM
  not_tested: *without_ablations
  rule_change: >-
    This part was added after earlier results showed that most of the lead in R2a is pre-training.
R3a:
  statement: Trained on clean speech, the network withstands white noise at 30 dB SNR
  paper: it retains 0.90 of its clean mAP, and no baseline is tested in noise
  sign: 0
  quantity: The fraction of its clean mAP that the network retains at 30 dB, less that of DTW
  ours: &retention it retains {network:.2f} and DTW {dtw:.2f}, a difference of {0:z.2f}
  not_tested: it needs `training_data`, 30 in `noise_db`, and the scores of DTW
  rule_change: &judges_retention >-
    An earlier rule judged the mAP in noise itself, and passed although untrained DTW lost less.
R3b:
  statement: Trained on clean speech, the network withstands white noise at 10 dB SNR
  paper: it retains 0.52 of its clean mAP, and no baseline is tested in noise
  sign: 0
  quantity: The fraction of its clean mAP that the network retains at 10 dB, less that of DTW
  ours: *retention
  not_tested: it needs `training_data`, 10 in `noise_db`, and the scores of DTW
  rule_change: *judges_retention
R4a:
  statement: Fine-tuning the encoder beats freezing it
  paper: mAP higher by 0.110
  paper_value: 0.110
  quantity: The network's mAP, less that with a frozen encoder
  ours: mAP {0:.3f|higher/lower} than with a frozen encoder
  not_tested: *without_ablations
  rule_change: &split >-
    After earlier results, the claim was split in two, and the network must also beat DTW.
R4b:
  statement: Pre-training beats no pre-training
  paper: mAP higher by 0.126
  paper_value: 0.126
  quantity: The network's mAP, less that with no pre-training
  ours: mAP {0:.3f|higher/lower} than with no pre-training
  not_tested: *without_ablations
  rule_change: *split
R5:
  statement: Pre-training on phonemes beats Chinese characters
  paper: mAP higher by 0.066
  paper_value: 0.066
  quantity: The network's mAP, less that with character labels
  ours: mAP {0:.3f|higher/lower} than with character labels
  not_tested: >-
    it needs `ablations` and Chinese transcripts: English letters are nearly phonemes, so they
    cannot stand in for thousands of characters
  rule_change: *must_beat_dtw
R6a:
  statement: Causal downsampling beats ordinary downsampling
  paper: mAP higher by 0.018
  paper_value: 0.018
  quantity: The network's mAP, less that with ordinary downsampling
  ours: mAP {0:.3f|higher/lower} than with ordinary downsampling
  not_tested: &without_frames >-
    it needs `ablations` and `full_length`: the claim is about hundreds of redundant 10 ms frames,
    which stretching has already removed
  rule_change: *split
R6b:
  statement: Downsampling beats no downsampling
  paper: mAP higher by 0.229
  paper_value: 0.229
  quantity: The network's mAP, less that with no downsampling
  ours: mAP {0:.3f|higher/lower} than with no downsampling
  not_tested: *without_frames
  rule_change: *split
R7a:
  statement: Retrieval improves from 512 to 768 bits
  paper: mAP higher by 0.039
  paper_value: 0.039
  quantity: The mAP with 768 bits, less that with 512 bits
  ours: mAP {0:.3f|higher/lower} than with 512 bits
  not_tested: &without_width >-
    it needs `ablations` and `full_length`: the paper's transformer is as wide as its code, and the
    small network's has one width for every code
  rule_change: *split
R7b:
  statement: Retrieval levels off from 768 to 1024 bits
  paper: mAP higher by 0.001 with 768 bits
  paper_value: 0.001
  sign: 0
  quantity: The mAP with 768 bits, less that with 1024 bits
  ours: mAP {0:.3f|higher/lower} than with 1024 bits
  not_tested: *without_width
  rule_change: *split
