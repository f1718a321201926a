"""Every measure as a table's column: what it is, and which way is better."""

from ldct.report.tables import Column
from ldct_core.quality import lesion, ttf
from ldct_core.quality.tissue import TISSUES_HU

METHOD, NOTE = Column("method", "Method"), Column("note", "Note")
_PROTOCOLS = {
    "window_": ("Window", "both images cut to -160 to 240 HU, as in GUSL's paper"),
    "": ("Min-max", "the images scaled by the range of the low-dose slice, as in the AdaIN paper"),
    "benchmark_": ("ldct-benchmark", "the display window and settings of Eulig's benchmark"),
}
_KINDS = {"psnr": (2, "The error against the full dose in dB"), "ssim": (4, "Local likeness to the full dose, up to 1")}
SCORES = {
    prefix + kind: Column(
        prefix + kind, f"{name} {kind.upper()}", digits, "higher", f"{what}, with {how}.", input_competes=True
    )
    for prefix, (name, how) in _PROTOCOLS.items()
    for kind, (digits, what) in _KINDS.items()
}
WINDOW, MIN_MAX = ([SCORES[prefix + kind] for kind in _KINDS] for prefix in ("window_", ""))
ANATOMY = Column(
    "anatomy", "Anatomy in removed noise", 2, "lower", "The share of what was removed at strong edges that is anatomy."
)
NOISE = Column("noise_hu", "Noise HU", 1, "full", "The standard deviation in uniform soft tissue.")
NOISE_LEFT = Column(
    "noise_left", "Noise / input", 2, "lower", "The share that is left; read it beside the detail kept."
)
REMOVED = Column("removed_hu", "Removed HU", 1, "", "The root mean square of the change. Neither way is better.")
_D_PRIME = "How well a model observer tells it from the background."


def _against(kind: str, reference: str) -> list[Column]:
    about = "The mean difference from {} in {}, in HU."
    return [
        Column(
            f"{name}_{kind}_hu",
            f"{kind.title()} {name}",
            2,
            "0",
            about.format(reference, name.replace("soft", "soft tissue")),
        )
        for name in TISSUES_HU
    ]


SHIFTS, BIASES = _against("shift", "the input"), _against("bias", "the full dose")
_LUNG = (
    ("lung_mean_hu", "Lung mean HU", "The lung's mean."),
    ("perc15_hu", "Perc15 HU", "The value that 15% of the lung lies below."),
    ("laa950_percent", "LAA-950 %", "The share of the lung under -950 HU, as emphysema is scored."),
)
# Each table's title, what its caption begins with, and its columns. Those that the data cannot give are left out.
QUALITY = {
    "texture": ("Noise and texture", "", [
        NOISE,
        Column("noise_ratio", "Noise / full dose", 2, "1", "Under 1 is smoother than a full dose."),
        NOISE_LEFT,
        Column("nps_frequency", "NPS mean 1/mm", 3, "full", "The grain of the noise; a low value is blotchy."),
        Column("texture_gap", "Texture gap", 2, "lower", "Noise power at other frequencies than the full dose's."),
        Column("texture_change", "Texture change", 2, "lower", "The same share against the input's frequencies."),
        ANATOMY,
    ]),
    "detail": (
        "Edges and lesions",
        "Objects are inserted into one slice before denoising, which outputs made elsewhere do not allow. "
        "The input and the full dose hold them as made.",
        [*(Column(f"ttf50_{name}", f"TTF50 {name} contrast 1/mm", 3, "higher", f"The sharpness of a disc of {hu:g} HU.")
           for name, hu in reversed(ttf.CONTRASTS_HU.items())),
         Column("speck_survival", "Speck kept", 2, "1", f"The share left of {lesion.SPECK_HU:g} HU on four pixels."),
         Column("lesion_survival", "Lesion kept", 2, "1",
                f"The share left of a lesion of {lesion.CONTRAST_HU:g} HU, {lesion.WIDTH:g} pixels wide."),
         Column("detectability", "Detectability d'", 2, "higher", _D_PRIME)],
    ),
    "sphere": (
        "A faint sphere in a volume",
        "The lesion, as wide across the slices as within them. The observer sees its middle slice.",
        [Column("sphere_survival", "Sphere kept", 2, "1", "The share of its contrast that is left."),
         Column("sphere_detectability", "Detectability d'", 2, "higher", _D_PRIME),
         Column("sphere_gain", "Gain in d'", 2, "higher", "Over the input, with a paired interval.")],
    ),
    "lung": (
        "Lung density",
        "Noise itself lowers Perc15 and raises LAA-950, so a result smoother than the full dose errs the other way.",
        [column for key, name, about in _LUNG for column in (
            Column(key, name, 1, "full", about),
            Column(f"{key}_error", f"{name.rpartition(' ')[0]} error", 1, "0", "Its difference from the full dose's."),
        )],
    ),
    "accuracy": ("CT numbers", "", [
        *BIASES,
        *(Column(f"{prefix}rmse_hu", f"RMSE {name}", 1, "lower", f"The root mean square error in {where}, in HU.")
          for prefix, name, where in (("", "all", "the slice"), ("lung_", "lung", "lung"), ("bone_", "bone", "bone"))),
    ]),
}  # fmt: skip


def get_checkpoint_columns(column: Column) -> list[Column]:
    """Return the columns that stand beside a score of last weights: that of their EMA, and their spread."""
    spread_about = "The standard deviation over the run's last checkpoints."
    return [
        Column(f"{column.key}_ema", f"{column.heading}, EMA", column.digits, about="Of the weights' moving average."),
        Column(
            f"{column.key}_checkpoint_spread", f"{column.heading}, checkpoint SD", column.digits, about=spread_about
        ),
    ]
