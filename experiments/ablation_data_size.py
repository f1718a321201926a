"""The AdaIN paper's Fig. 9: the proposed method and WavCycleGAN on 100%, 50% and 10% of the training set."""

import math
from dataclasses import replace

from experiments import quoted, script
from experiments.claims import add_claims
from experiments.names import METHODS, named
from experiments.runs import Job
from experiments.study import Study, Trained
from ldct.report.differences import add_differences
from ldct.report.measures import METHOD, MIN_MAX, NOTE, WINDOW, get_checkpoint_columns
from ldct.report.pictures import charts
from ldct.report.tables import Column, Table, filled
from ldct.trial import lead

SHARES = (1.0, 0.5, 0.1)
JOBS = [Job(METHODS[label], share=share) for share in SHARES for label in quoted.ADAIN_DATA_SIZE]
COLUMNS = [METHOD, Column("percent", "% of data"), Column("slices", "Slices"), *quoted.beside(MIN_MAX)]
COLUMNS += [*get_checkpoint_columns(MIN_MAX[0]), *WINDOW, NOTE]


def _scored(study: Study, name: str, share: float) -> Trained:
    one = study.scored(named(name, study.recipe), Job(METHODS[name], share=share))
    one.more |= {"percent": round(100 * share), "slices": len(one.trainings[0].low)}
    one.more |= zip(quoted.ADAIN_KEYS, quoted.ADAIN_DATA_SIZE[name][share] if one.label == name else ())
    return one


def run(study: Study) -> None:
    results = study.results("ablation_data_size")
    for job in JOBS:  # share by share, so that both methods use one patch cache
        study.train(job)
    scored = {name: [_scored(study, name, share) for share in SHARES] for name in quoted.ADAIN_DATA_SIZE}
    apart = [replace(one, label=f"{one.label}, {one.more['percent']}%") for own in scored.values() for one in own]
    rows, caption = [one.row for own in scored.values() for one in own], f"{study.caption(apart)} {quoted.ADAIN_SOURCE}"
    results.add_table(Table("ablation_data_size", "Less training data", caption, filled(COLUMNS, rows), rows))
    add_differences(results, results.name, study.setting(around=False), apart, study.trial, MIN_MAX + WINDOW)
    loss = {name: lead("psnr", own[0], own[-1]) for name, own in scored.items()}
    claim = "With 10% of the data, proposed loses less than WavCycleGAN"
    add_claims(results, study, [(claim, "min-max PSNR lost", loss["WavCycleGAN"] - loss["Proposed"])])
    percents = [100 * share for share in SHARES]
    plots = [
        ("% of the training set", column.heading,
         {own[0].label: (percents, [one.row.get(column.key, math.nan) for one in own]) for own in scored.values()})
        for column in MIN_MAX
    ]  # fmt: skip
    results.add_figure("adain_fig9", "Fig. 9: scores against the amount of training data", charts(plots, marker="o"))
    study.add_training_curves(results, apart)
    results.finish(announce=False)


if __name__ == "__main__":
    script.main(run, script.parser(__doc__).parse_args(), JOBS)
