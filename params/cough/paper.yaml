# The paper's recordings are not public: set `data` to a table of yours. It gives no schedule, so
# this one is simply generous. More epochs would overfit; more networks and folds do not.
data: coswara
since: "2020-10-11"
encoder: openai/whisper-base
encoder_layers: 6
folds: 10
repeats: 10
members: 20
mask_runs: 30
shuffles: 999
