"""English phones: their inventory, pronunciations, alignment with a recording, and synthesis."""
