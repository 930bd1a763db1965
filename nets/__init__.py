"""What the GAN and the classifiers share: backbones, features, devices and checkpoints."""
