# For your own recordings: enough trainings and refits for the intervals and the p-value to be
# reported. It stays offline; set `encoder` to use Whisper's embeddings.
match_on: [date, age, sex]
folds: 5
repeats: 3
members: 5
mask_runs: 10
shuffles: 199
