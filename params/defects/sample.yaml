# Some of speechocean's children, and 40 adults' sustained vowels from VOICED.
data: sample/speechocean
second_data: sample/voiced
repeats: 3
epochs: 12
