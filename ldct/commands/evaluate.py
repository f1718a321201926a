"""`ldct evaluate`."""

from argparse import Namespace
from functools import partial

from ldct import sources
from ldct.comparison import evaluate
from ldct.report.about import command_line
from ldct.trial import check_labels


def run(options: Namespace) -> int:
    sources.check_output(options.out, options)
    check_labels([name for name, _ in options.predictions])
    evaluate(
        options.model or ["gusl"],
        sources.scored_dataset(options),
        options.out,
        predictions=dict(options.predictions),
        test_patients=options.test_patients,
        figure_slice=options.figure_slice,
        figure_region=options.figure_region,
        slice_axis=options.slice_axis,
        command=partial(command_line, ".venv/bin/ldct evaluate", options),
    )
    return 0
