"""`make data`: Mayo's pairs from the Imaging Data Commons, and the AAPM 2016 zips that users fetch by hand."""

import argparse
import logging
import shutil
import sys
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any

from pydicom.uid import CTImageStorage

from data_prep.known_sets import AAPM_URL, TEST_PATIENTS
from ldct_core.atomic import atomic_write
from ldct_core.errors import InputError, exit_code
from ldct_core.paths import user_path
from ldct_core.progress import progress

ENCRYPTED = 0x1  # of a zip entry's flags
DOSES = {"Low Dose Images": "low", "Full Dose Images": "full"}
CREDIT = """Licence: CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/).
Credit: McCollough et al. (2020), Low Dose CT Image and Projection Data, The Cancer Imaging Archive,
doi 10.7937/9npb-2637; served by the NCI Imaging Data Commons."""
AAPM_HELP = f"""GUSL's table uses AAPM 2016, which has to be downloaded by hand:
the folder Training_Image_Data/3mm B30 at {AAPM_URL}
Then run `make data ZIPS=<the zip, or its folder>`."""


@dataclass(frozen=True)
class Remote:
    patient: str
    dose: str
    uid: str
    slices: int
    megabytes: float


def open_index() -> Any:
    try:
        from idc_index import IDCClient
    except ImportError:
        raise InputError("downloading needs idc-index: run `make data`, or `pip install -U idc-index`") from None
    found = version("idc-index")
    if tuple(map(int, found.split(".")[:2])) < (0, 13):
        raise InputError(f"idc-index {found} is too old: run `pip install -U idc-index` for 0.13 or later")
    logging.getLogger("idc_index").setLevel(logging.WARNING)
    return IDCClient()


def select(client: Any, anatomy: str, patients: int | None = None) -> list[Remote]:
    """Images of the patients who have both doses. Projections also say Modality CT, so the SOP class decides."""
    index = client.index
    rows = index[
        (index.collection_id == "ldct_and_projection_data")
        & (index.SOPClassUID == CTImageStorage)
        & (index.BodyPartExamined == anatomy.upper())
        & index.SeriesDescription.isin(DOSES)
    ]
    paired = sorted(patient for patient, own in rows.groupby("PatientID") if set(own.SeriesDescription) == set(DOSES))
    if patients is not None and not 2 <= patients <= len(paired):
        raise InputError(f"PATIENTS must be from 2, one to train and one to test on, to {len(paired)}; not {patients}")
    count, published = patients or len(paired), TEST_PATIENTS[f"tcia-{anatomy}"]
    test = [patient for patient in paired if patient in published][: max(1, count // 5)]
    chosen = test + [patient for patient in paired if patient not in published][: count - len(test)]
    return [
        Remote(
            row.PatientID, DOSES[row.SeriesDescription], row.SeriesInstanceUID, row.instanceCount, row.series_size_MB
        )
        for row in rows[rows.PatientID.isin(chosen)].sort_values(["PatientID", "SeriesDescription"]).itertuples()
    ]


def _list_slices(directory: Path) -> list[Path]:
    """Return a series' files, without hidden ones such as the `._0.dcm` that macOS puts beside each."""
    return list(directory.glob("[!.]*.dcm"))


def _count(folder: Path) -> int:
    return len(_list_slices(folder))


def fetch(client: Any, wanted: list[Remote], folder: Path) -> None:
    """A series arrives in a hidden folder, and is moved into place only when it has all its slices."""
    missing = [one for one in wanted if _count(folder / one.patient / one.dose) != one.slices]
    folder.mkdir(parents=True, exist_ok=True)
    needed, free = sum(one.megabytes for one in missing) / 1e3, shutil.disk_usage(folder).free / 1e9
    if needed > free:
        raise InputError(f"{folder}: {needed:.1f} GB are needed and {free:.1f} GB are free; try fewer PATIENTS")
    for one in progress(missing, "downloading series"):
        target, staging = folder / one.patient / one.dose, folder / ".incoming" / f"{one.patient}-{one.dose}"
        staging.parent.mkdir(exist_ok=True)
        if target.exists() and not staging.exists():
            target.rename(staging)
        staging.mkdir(exist_ok=True)
        client.download_from_selection(
            str(staging), seriesInstanceUID=one.uid, dirTemplate=None, use_s5cmd_sync=True, show_progress_bar=False
        )
        if _count(staging) != one.slices:
            raise InputError(
                f"{target}: {_count(staging)} of {one.slices} slices arrived. Check the network and run this again"
            )
        for leftover in set(staging.iterdir()) - set(_list_slices(staging)):
            leftover.unlink()
        target.parent.mkdir(exist_ok=True)
        staging.rename(target)


def unpack(archive: Any, folder: Path, name: str, depth: int = 0) -> int:
    """Unpack a zip, and the zips in it, which is how a Box folder arrives. Returns the number of files."""
    count = 0
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if not member.is_dir()]
            if any(member.flag_bits & ENCRYPTED for member in members):
                raise InputError(f"{name}: is locked with a password; unpack it yourself, and give its folder as DATA")
            folder.mkdir(parents=True, exist_ok=True)
            if sum(member.file_size for member in members) > shutil.disk_usage(folder).free:
                raise InputError(f"{name}: unpacks to more than the free space in {folder}")
            for member in progress(members, f"unpacking {Path(name).name}"):
                inner = PurePosixPath(member.filename.replace("\\", "/"))
                if inner.is_absolute() or ".." in inner.parts:
                    raise InputError(f"{name}: holds a path that leads outside it: {member.filename!r}")
                target = folder / inner
                if inner.suffix.lower() == ".zip" and not inner.name.startswith("._") and depth < 2:
                    count += unpack(opened.open(member), target.with_suffix(""), f"{name}/{inner}", depth + 1)
                    continue
                count += 1
                if not target.exists() or target.stat().st_size != member.file_size:
                    with opened.open(member) as source, atomic_write(target) as file:
                        shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{name}: cannot be unpacked; it may not have downloaded whole ({error})") from error
    return count


def _run(options: argparse.Namespace) -> int:
    if options.zips:
        inside = sorted(options.zips.iterdir()) if options.zips.is_dir() else []
        archives = [path for path in inside if path.suffix.lower() == ".zip"] or [options.zips]
        if not archives[0].is_file():
            raise InputError(f"{options.zips}: expected a zip, or a folder that holds zips")
        for archive in archives:
            print(f"{archive}: {unpack(archive, options.out / 'aapm' / archive.stem, str(archive))} files")
    else:
        client = open_index()
        wanted = select(client, options.anatomy, options.patients)
        size = f"{sum(one.slices for one in wanted):,} images, {sum(one.megabytes for one in wanted) / 1e3:.1f} GB"
        print(f"Mayo {options.anatomy}: {len(wanted) // 2} patients at both doses, {size}.\n{CREDIT}\n", flush=True)
        fetch(client, wanted, options.out / f"tcia-{options.anatomy}")
        print(AAPM_HELP)
    print(f"The data is in {options.out}. Check it with `ldct inspect`, or run `make reproduce-mayo`.")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=AAPM_HELP)
    parser.add_argument("--anatomy", choices=("chest", "abdomen"), default="chest")
    parser.add_argument("--patients", type=int, help="fewer than all 50")
    parser.add_argument("--zips", type=user_path, help="unpack AAPM 2016 from this zip or folder, and download nothing")
    parser.add_argument("--out", type=user_path, default=Path("data"))
    options = parser.parse_args(arguments)
    return exit_code(lambda: _run(options))


if __name__ == "__main__":
    sys.exit(main())
