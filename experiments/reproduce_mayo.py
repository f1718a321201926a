"""Both papers end to end: the AdaIN paper's Tables I and II, and GUSL's Table 1."""

import sys

from experiments import gusl_benchmark, script, table1, table2
from ldct_core.errors import exit_code


def main() -> int:
    options = gusl_benchmark.parser(__doc__).parse_args()
    gusl_jobs = gusl_benchmark.list_jobs(options)
    adain, gusl = script.studies(options, ["tcia-chest", "aapm"], [*table1.JOBS, *gusl_jobs])
    with script.begin_work((adain, table1.JOBS), (gusl, gusl_jobs)):
        table1.run(adain)
        table2.run(adain, measure=adain.budget != "smoke")
        gusl_benchmark.run(gusl)
    return script.conclude(gusl)


if __name__ == "__main__":
    sys.exit(exit_code(main))
