"""LMBF-Net as a Keras functional model."""
