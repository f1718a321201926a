"""The networks that GUSL's paper compares it with. They share the CycleGAN's training loop and model file."""
