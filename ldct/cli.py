"""The `ldct` command. Each subcommand is the function `run` of a module in `ldct.commands`, imported on demand."""

import argparse
from collections.abc import Sequence
from importlib import import_module

from ldct import __version__, options
from ldct.options import whole_number
from ldct.recipes import METHODS, typed_name
from ldct_core.errors import exit_code
from ldct_core.paths import user_path

EXIT_CODES = "Exit codes: 0 done; 1 done, except for files that it names; 2 refused or failed; 130 interrupted."
MODEL_HELP = "gusl (fast, least error), adain (keeps a full dose's texture) or a model file (default: %(default)s)"


def build_parser() -> argparse.ArgumentParser:
    about = "Denoise low-dose CT. Research software, not a medical device."
    parser = argparse.ArgumentParser("ldct", description=about, epilog=EXIT_CODES)
    parser.add_argument("--version", action="version", version=f"ldct {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, more: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=more, epilog=EXIT_CODES)

    inspect = command("inspect", "list the series and pairs in a folder", "List series, pairs and skipped files.")
    inspect.add_argument("folder", type=user_path, metavar="DIR")
    inspect.add_argument("--all", action="store_true", help="name every skipped file")
    options.add_paths(inspect)
    options.add_choice(inspect)

    denoise = command(
        "denoise", "denoise DICOM, NIfTI or .npy files",
        "Write each file back in kind, in the same tree. DICOM becomes a new derived series. "
        "If it is stopped, the same command finishes the rest.",
    )  # fmt: skip
    denoise.add_argument("input", type=user_path, metavar="INPUT", help="a file or a folder")
    denoise.add_argument("output", type=user_path, metavar="OUTPUT", help="a new file or folder, outside INPUT")
    denoise.add_argument("--model", default="gusl", help=MODEL_HELP)
    denoise.add_argument("--strength", type=float, default=1.0, help="scales the removed noise, 0 to 2 (default: 1)")
    denoise.add_argument("--picture", type=user_path, metavar="PNG", help="also draw before, after and difference")
    denoise.add_argument("--noise-hu", type=float, metavar="HU", help="the noise's deviation (default: measured)")
    denoise.add_argument("--again", action="store_true", help="also denoise series that ldct has denoised before")
    options.add_paths(denoise)
    options.add_choice(denoise)

    train = command(
        "train", "train a model on your own scans",
        "Train from --data, from --low and --full, or from --full with --simulate-dose. adain and the other CycleGANs "
        "need no pairs. --data, and a Mayo set however it is given, holds patients out for `ldct evaluate`, "
        "unless --test-patients is none. The same command resumes.",
    )  # fmt: skip
    train.add_argument("method", metavar="METHOD", help=", ".join(map(typed_name, METHODS)))
    train.add_argument("--from", dest="start", metavar="MODEL", help="fine-tune this network: adain, or a model file")
    train.add_argument("--out", type=user_path, required=True, metavar="MODEL", help="the logs go to MODEL.run")
    train.add_argument("--simulate-dose", type=float, metavar="SHARE", help="make the low dose from --full, as 0.25")
    train.add_argument("--steps", type=whole_number, help="for a network, instead of the budget's")
    options.add_data(train)
    options.add_training(train, "standard", "paper at the paper budget, else stable")

    evaluate = command(
        "evaluate", "score models, or outputs made elsewhere",
        "Score PSNR, SSIM and image quality, on the patients that no model was trained on. With --low alone, give "
        "the measures that need no full dose.",
    )  # fmt: skip
    evaluate.add_argument("--model", action="append", help="gusl (default), adain or a model file; may be repeated")
    evaluate.add_argument("--out", type=user_path, metavar="DIR", help="also write the tables and an HTML report here")
    options.add_data(evaluate)
    options.add_report(evaluate)

    export = command("export", "write a network as ONNX", "Write a network, from HU to HU, for ONNX Runtime.")
    export.add_argument("model", metavar="MODEL", help="adain, or a network's model file")
    export.add_argument("output", type=user_path, metavar="OUT.onnx")
    about = "of the slices that it will take (default: 512)"
    export.add_argument("--size", type=options.slice_size, default=(512, 512), metavar="ROWS[,COLUMNS]", help=about)

    simulate = command(
        "simulate", "lower the dose of a scan, or make phantoms",
        "Add the noise of a lower dose to INPUT. With --phantom, write phantoms to OUTPUT/low and OUTPUT/full.",
    )  # fmt: skip
    simulate.add_argument("paths", type=user_path, nargs="+", metavar="[INPUT] OUTPUT")
    simulate.add_argument("--phantom", action="store_true")
    simulate.add_argument("--dose", type=float, default=0.25, help="share of the original dose (default: %(default)s)")
    simulate.add_argument("--kernel", choices=("auto", "soft", "sharp"), default="auto", help="the grain of the noise")
    simulate.add_argument("--seed", type=whole_number, default=0)
    simulate.add_argument("--patients", type=whole_number, default=3, help="phantoms (default: %(default)s)")
    simulate.add_argument("--slices", type=whole_number, default=4, help="of each phantom (default: %(default)s)")
    options.add_slice_axis(simulate)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parsed = build_parser().parse_args(arguments)
    return exit_code(lambda: import_module(f"ldct.commands.{parsed.command}").run(parsed))
