# The three pretrained compact generators, beside the onsets that they learned from.
data: librispeech
marked_data: autovot
prevoiced_data: deepvot
multi_speaker_data: emodb
