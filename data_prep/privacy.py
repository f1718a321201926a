"""What may be shown of headers and paths. Names cannot be recognised, so only what is known to be safe passes."""

import hashlib
import re
from functools import lru_cache
from pathlib import PurePath

MASK = "*"
_DOSE = "dose doses low ultra quarter half full routine normal high reduced qd fd ld nd ldct ndct simulated denoised"
_KERNEL = """kernel soft sharp smooth medium standard std detail edge plus bone boneplus thin thick fbp iterative ir
    asir safire admire idose imr aidr veo recon axial ax coronal cor sagittal sag mpr mip helical spiral ct cta cbct
    hrct"""
_ANATOMY = """head brain skull sinus neck spine cervical lumbar chest thorax thoracic lung lungs mediastinum cardiac
    heart coronary aorta abdomen abdominal abd liver kidney kidneys renal pancreas colon pelvis hip knee body whole
    tissue phantom"""
_PHASE = """phase native plain non pre post with without contrast arterial venous portal delayed late early
    nephrographic excretory angio systole diastole inspiration expiration"""
_OF_FILES = """aapm mayo tcia lidc idri data dataset set scan scans series study case cases patient patients subject
    sub image images imaging img im imgs slice slices thickness volume volumes vol input inputs target targets in out
    output train training test val validation sorted unpaired paired pairs other scanners projection and my copy of
    old new raw label labels mask seg map mr scout localizer topogram report readme notes license metadata index store
    thumbs desktop dicom dicomdir dcm ima nii nifti gz npy npz txt md pdf csv json xml html zip png jpg ini db bin ds
    se st pa mm"""
DESCRIBING = frozenset(f"{_DOSE} {_KERNEL} {_ANATOMY} {_PHASE}".split())
IN_PATHS = DESCRIBING | set(_OF_FILES.split()) | set("abcdefghijklmnopqrstuvwxyz")

# The forms of public collections' codes, and a plain numbering.
_CODE = r"""[CLN]\d{3}|LIDC(-IDRI)?-\d{4}|KiTS-\d{5}|Lung_Dx-[A-Z]\d{4}|TCGA-[A-Z\d]{2}-[A-Z\d]{4}|C3[LN]-\d{5}
    |LUNG1-\d{3}|(AMC|R01)-\d{3}|(case|patient|subject|sub|phantom|pancreas|anon)[-_ ]?0*\d{1,3}"""
_KERNEL_CODE = r"(?:[BDHIJQTU]|[BHQU][rvlfc]|F[CL])\d\d[a-z]?"
_QUANTITY = r"\d{1,3}(?:[.,]\d{1,3})?\ ?(?:mm|%|kVp?|keV|mAs?)"
CODE = re.compile(_CODE, re.IGNORECASE | re.VERBOSE)
_PIECES = re.compile(
    rf"(?P<safe>(?<![^\W_])(?i:{_CODE}|{_KERNEL_CODE}|{_QUANTITY})(?![^\W_]))"
    r"|(?P<number>\d+)|(?P<word>[A-Z]?[a-z]+(?=[A-Z][a-z])|[^\W\d_]+)|(?P<other>[^ \w.,()+%-])",
    re.VERBOSE,
)


def pseudonym(text: str, prefix: str = "P") -> str:
    return f"{prefix}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"


@lru_cache(4096)
def safe_description(text: str) -> str:
    """Its words for dose, kernel, anatomy and phase."""
    return " ".join(piece[0] for piece in _PIECES.finditer(text) if piece["safe"] or piece[0].lower() in DESCRIBING)


def safe_kernel(text: str) -> str:
    known = (
        re.fullmatch(rf"(?i:{_KERNEL_CODE}|ram-lak)|[A-Z]|[EUXY][A-F]", text) or text.rstrip("+").lower() in DESCRIBING
    )
    return text if known or not text else pseudonym(text, "kernel")


@lru_cache(4096)
def safe_name(name: str) -> str:
    """A file's or folder's name with the rest masked. A long number, or three short ones, could be a date."""
    numbers = sum(bool(piece["number"]) for piece in _PIECES.finditer(name))

    def shown(piece: re.Match[str]) -> str:
        counts = piece["number"] and numbers < 3 and len(piece[0].lstrip("0")) <= 3
        return piece[0] if piece["safe"] or counts or piece[0].lower() in IN_PATHS else MASK

    return re.sub(r"\*([\W_]*\*)+", MASK, _PIECES.sub(shown, name))


def safe_path(relative: PurePath) -> str:
    return str(PurePath(*map(safe_name, relative.parts)))


def data_name(folder: PurePath) -> str:
    """For tables and reports."""
    return folder.name if MASK not in safe_name(folder.name) else pseudonym(folder.name, "data")


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else "?" for character in text)
