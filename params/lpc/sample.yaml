# Two sentences from each of vcc2016's ten speakers, and one each for the coders.
data: sample/vcc2016
utterances: 20
coded_utterances: 10
