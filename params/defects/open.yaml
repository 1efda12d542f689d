# Children learning English, then two corpora of adult voice disorders. With `-p data`, only that
# data is used.
data: speechocean
adult_voices: true
encoder: openai/whisper-base
folds: 3
repeats: 3
cnn_repeats: 3
epochs: 100
learning_rate: 0.0003
shuffles: 99
