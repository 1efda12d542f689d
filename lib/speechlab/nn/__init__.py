"""Neural networks: the trainer, its checkpoints, shared layers, and pretrained encoders."""
