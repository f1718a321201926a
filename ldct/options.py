"""Options that the command and the experiment scripts share. Nothing heavy is imported, so that help is instant."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ldct.recipes import RECIPES
from ldct_core.paths import user_path

if TYPE_CHECKING:
    from data_prep.choice import Choice

BUDGETS = ("smoke", "quick", "standard", "paper")


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 to 2147483647, not {text!r}")
    return int(text)


def whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(whole_number, re.split(r"[\s,x]+", text.strip().lower())))


def slice_size(text: str) -> tuple[int, int]:
    sides = whole_numbers(text)
    if len(sides) > 2:
        raise argparse.ArgumentTypeError(f"expected ROWS,COLUMNS or one side, not {text!r}")
    return sides[0], sides[-1]


def named_folder(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if not (name.strip() and folder and name.isprintable()):
        raise argparse.ArgumentTypeError(f"expected NAME=DIR, such as mine=outputs/mine, not {text!r}")
    return name.strip(), user_path(folder)


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--paths", action="store_true", help="list paths as they are, though they may hold names")


def add_slice_axis(parser: argparse.ArgumentParser) -> None:
    about = "the axis of .npy and NIfTI volumes that the slices follow each other along (default: found in each file)"
    parser.add_argument("--slice-axis", type=int, choices=range(-3, 3), metavar="{0,1,2}", help=about)


def add_choice(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("choosing among series")
    group.add_argument("--kernel", default="", help="only this reconstruction kernel, such as B30; any mixes them")
    group.add_argument("--thickness", type=float, metavar="MM", help="only this slice thickness")
    group.add_argument(
        "--series", action="append", default=[], metavar="TEXT",
        help="only series with this number, or with this in their description, folder or 'phase N'; may be repeated",
    )  # fmt: skip
    add_slice_axis(parser)


def add_data(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("data")
    group.add_argument("--data", type=user_path, metavar="DIR", help="a folder in which to find both doses")
    group.add_argument("--low", type=user_path, metavar="DIR", help="low-dose scans, with --full")
    group.add_argument("--full", type=user_path, metavar="DIR", help="full-dose scans")
    group.add_argument(
        "--test-patients", type=lambda text: text.replace(",", " ").split(), default=[], metavar="A,B",
        help="patients held out for testing (default: the set's published ones, or the last fifth)",
    )  # fmt: skip
    add_choice(parser)


def add_training(parser: argparse.ArgumentParser, budget: str, recipe_default: str) -> None:
    group = parser.add_argument_group("training")
    group.add_argument("--budget", choices=BUDGETS, default=budget, help="how wide and how long (default: %(default)s)")
    group.add_argument("--recipe", choices=RECIPES, help=f"the papers' methods, or ours (default: {recipe_default})")
    group.add_argument("--seed", type=whole_number, default=0)
    group.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE",
        help="change a setting, such as cycle_weight=5, wavelet=haar or gusl.depth=3; may be repeated",
    )  # fmt: skip
    group.add_argument(
        "--vgg", default="", metavar="NAME|FILE", help="WGAN-VGG's ImageNet weights: on Hugging Face, or .safetensors"
    )
    group.add_argument(
        "--strategy", choices=("single", "mirrored", "multi-worker"), default="single",
        help="tf.distribute for the networks: all local GPUs, or the cluster in TF_CONFIG",
    )  # fmt: skip


def add_report(parser: argparse.ArgumentParser, predictions: bool = True) -> None:
    group = parser.add_argument_group("report")
    parser.set_defaults(predictions=[])
    if predictions:
        about = "also score the outputs in this folder or file, made elsewhere; may be repeated"
        group.add_argument("--predictions", type=named_folder, action="append", metavar="NAME=DIR", help=about)
    about = "the slice that the figures show, by its number in per_slice.csv"
    group.add_argument("--figure-slice", default="", metavar="[PATIENT:]N", help=about)
    about = "the part that they enlarge: its middle and its side, in pixels"
    group.add_argument("--figure-region", type=whole_numbers, metavar="ROW,COLUMN,SIDE", help=about)


def choice_of(options: argparse.Namespace) -> Choice:
    from data_prep.choice import Choice

    return Choice(options.kernel, options.thickness, options.series)
