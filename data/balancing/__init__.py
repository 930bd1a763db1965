"""The sources of training images, the bank, and training sets."""
