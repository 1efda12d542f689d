"""Running notebooks and rendering their pages. Imports no study and no TensorFlow."""
