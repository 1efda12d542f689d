# Ten test sentences from each of vcc2016's ten speakers.
data: vcc2016
utterances: 100
