# Real voices in about a minute. Minutes of speech are too little for stage 1, so its result is
# loaded. Each LibriSpeech sentence has one reading, so stage 2 gets three speeds.
data: sample/vcc2016
training_data: sample/librispeech
other_language: sample/arabic
speeds: [0.9, 1.0, 1.1]
width: 32
pretrained_wavenet: true
epochs: 6  # more overfit these few sentences
