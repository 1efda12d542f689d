# Real coughs and symptoms from a small part of Coswara, and a small part of a second corpus.
data: sample/coswara
second_data: sample/covid19-cough
