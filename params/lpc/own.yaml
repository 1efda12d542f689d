# Your own recordings. They are drawn from each speaker in turn, so that the intervals, which
# resample speakers, cover as many as possible.
utterances: 200
coded_utterances: 50
