# Coswara's coughs and symptoms, and a second corpus of coughs alone. That one has no person ids,
# so its scores may be too high if someone sent in several files. The other settings are own.yaml's.
data: coswara
second_data: covid19-cough
since: "2020-10-11"  # our model was designed on the recordings before this date
members: 3
encoder: openai/whisper-base
shuffles: 99
