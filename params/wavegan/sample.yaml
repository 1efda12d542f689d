# Real onsets from a small part of LibriSpeech, beside one pretrained generator.
data: sample/librispeech
