"""`ldct export`."""

from argparse import Namespace

from ldct.onnx_export import export


def run(options: Namespace) -> int:
    rows, columns = options.size
    export(options.model, options.output, (rows, columns))
    takes = f"`hu`, float32 ({rows}, {columns}), and `noise_hu`, the standard deviation of its noise"
    print(f"Wrote {options.output}. In: {takes}. Out: `restored`, in HU.")
    return 0
