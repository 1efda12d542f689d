"""Training of the networks behind `speechlab.defects.assess`. train_assessor.py runs it."""
