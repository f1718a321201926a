"""Figures quoted from the two papers. None of them is a result of this code."""

from collections.abc import Sequence

from ldct.report.tables import Column

ADAIN_KEYS = ("quoted_psnr", "quoted_ssim")
ADAIN_SOURCE = "Quoted: the AdaIN paper, on 1,683 slices of Mayo's 10% dose chest set."
ADAIN_SCORES = {  # Table I and Sec. VI: PSNR and SSIM, min-max protocol
    "LDCT input": (22.8585, 0.3529),
    "Supervised": (33.0848, 0.7649),
    "CycleGAN": (30.1970, 0.6466),
    "WavCycleGAN": (30.4030, 0.6279),
    "Proposed": (30.8730, 0.6605),
}
ADAIN_PARAMETERS = {  # Table II
    "G": 5_900_865,
    "F": 274_560,
    "Proposed total": 6_175_425,
    "G_XY": 5_908_801,
    "G_YX": 5_908_801,
    "WavCycleGAN total": 11_817_602,
}
# Fig. 9, by share of the training set. The text gives WavCycleGAN's first PSNR as 30.04 here and 30.40 above.
ADAIN_DATA_SIZE = {
    "Proposed": {1.0: (30.87, 0.6605), 0.5: (30.64, 0.6539), 0.1: (30.39, 0.6401)},
    "WavCycleGAN": {1.0: (30.04, 0.6279), 0.5: (29.70, 0.6156), 0.1: (28.98, 0.5859)},
}

GUSL_SOURCE = "Quoted: the GUSL paper's Table 1, on all 211 slices of AAPM 2016's L506."
GUSL_KEYS = ("quoted_psnr", "quoted_ssim", "quoted_parameters", "quoted_macs_per_pixel")
GUSL_TABLE = {
    "LDCT input": (29.24, 0.8759, None, None),
    "RED-CNN": (32.32, 0.9053, "1.85M", "1.23M"),
    "WGAN-VGG": (None, 0.9008, "34.07M", "0.88M"),
    "MAP-NN": (None, 0.9084, "3.49M", "3.37M"),
    "AD-NET": (None, 0.9105, "2.07M", "2.32M"),
    "CTformer": (33.08, 0.9119, "1.45M", "0.21M"),
    "GUSL (paper)": (33.00, 0.9111, "0.57M", "0.03M"),
}


def beside(columns: Sequence[Column]) -> list[Column]:
    """Each of these measures, followed by the paper's figure under the same protocol."""
    quoted = (Column(f"quoted_{one.key}", f"{one.heading}, quoted", one.digits) for one in columns)
    return [column for pair in zip(columns, quoted) for column in pair]
