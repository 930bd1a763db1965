"""The conditional GAN, and the gate that judges its samples."""
