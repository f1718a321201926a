"""The AdaIN-switchable CycleGAN and the networks that its paper compares it with. Our additions are in `stable`."""
