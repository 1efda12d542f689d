# The paper's sizes are the notebook's defaults. Its one recording is not public: set `data` to
# yours, or keep the open corpus.
data: vcc2016
utterances: 1000
