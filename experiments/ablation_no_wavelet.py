"""The AdaIN paper's Fig. 10 without the wavelet, beside the whole method and the one with neither part."""

from experiments import ablation

if __name__ == "__main__":
    ablation.main(__doc__, "ablation_no_wavelet", ["No wavelet"])
