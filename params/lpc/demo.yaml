# Simulated speech, offline. The simulation has six recordings, and all are used.
utterances: 6
coded_utterances: 6
