"""`ldct simulate`."""

from argparse import Namespace
from pathlib import Path

from data_prep.dataset import USUAL_SPACING_MM
from data_prep.dicom_write import Derivation
from data_prep.inventory import scan
from data_prep.phantoms import phantom_scan, write_scans
from data_prep.rewrite import rewrite
from data_prep.series import SIMULATED_MARK, Traits
from data_prep.simulate import REACH, added_noises, check_dose
from data_prep.source_file import Change, Job
from ldct import __version__
from ldct.commands.outcome import conclude
from ldct_core.errors import InputError
from ldct_core.hu import MAX_SLICES
from ldct_core.slices import Slices


def _write_phantoms(output: Path, options: Namespace) -> int:
    if not 0 < options.patients * options.slices <= MAX_SLICES:
        raise InputError(f"--patients times --slices must be from 1 to {MAX_SLICES}")
    kernel = "soft" if options.kernel == "auto" else options.kernel
    numbers = range(options.seed * 100, options.seed * 100 + options.patients)
    scans = [phantom_scan(number, options.slices, dose=options.dose, kernel=kernel) for number in numbers]
    write_scans(scans, output, f"{options.dose} {kernel} {options.slices}")
    print(
        f"Wrote {len(scans)} SIMULATED patients of {options.slices} slices to {output / 'low'} and {output / 'full'}."
    )
    return 0


def run(options: Namespace) -> int:
    check_dose(options.dose)
    if len(options.paths) != (1 if options.phantom else 2):
        raise InputError("give INPUT and OUTPUT, or --phantom and OUTPUT")
    if options.phantom:
        return _write_phantoms(options.paths[0], options)

    def change(slices: Slices, traits: Traits) -> Change:
        spacing_mm = traits.spacing_mm or USUAL_SPACING_MM
        return added_noises(slices, options.dose, spacing_mm, options.kernel, options.seed).__getitem__

    source, output = options.paths
    description = f"Dose {options.dose} {SIMULATED_MARK} {__version__} ({options.kernel} kernel, seed {options.seed})"
    derivation = Derivation(
        f"Simulated low dose {options.dose:.0%}",
        description,
        SIMULATED_MARK,
        ("113042", "Pixel by pixel addition"),
        2000,
    )
    inventory = scan(source, options.slice_axis)
    return conclude(rewrite(inventory, output, lambda _: Job(derivation, change, REACH)), inventory, output)
