"""The training data of the VOT network."""
