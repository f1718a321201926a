"""`ldct train`."""

from argparse import Namespace
from collections.abc import Sequence

from data_prep.dataset import Scan
from data_prep.inventory import slices_of
from data_prep.known_sets import TEST_PATIENTS
from data_prep.series import Series, Traits
from ldct import sources
from ldct.fitting import Material, train
from ldct.recipes import GUSL_METHOD, method_named, needs_pairs
from ldct.settings import Settings
from ldct_core.errors import InputError
from ldct_core.progress import say
from ldct_core.slices import join

NO_PATIENTS = "none"


def _without_test_patients(pools: Sequence[list[Series]], options: Namespace) -> list[list[Series]]:
    """Of series that need not be pairs: leaves out those asked for, or else a Mayo set's published test patients."""
    asked = {name.lower() for name in options.test_patients}
    names = {name.lower() for pool in pools for one in pool for name in (one.traits.patient, one.traits.identifier)}
    if unknown := asked - names - {NO_PATIENTS}:
        raise InputError(f"--test-patients: there is no patient {', '.join(sorted(unknown))}")

    def is_test(traits: Traits) -> bool:
        published = traits.patient in TEST_PATIENTS.get(traits.collection, ())
        return bool(asked & {traits.patient.lower(), traits.identifier.lower()}) if asked else published

    kept = [[one for one in pool if not is_test(one.traits)] for pool in pools]
    if not all(kept) and not asked:  # there is nothing else to train on
        return list(pools)
    _announce(sorted({one.traits.patient for pool in pools for one in pool if is_test(one.traits)}))
    return kept


def _announce(held_out: list[str]) -> None:
    if held_out:
        say(f"Holding out {', '.join(held_out)} for `ldct evaluate`.")


def _material(method: str, options: Namespace) -> Material:
    if options.simulate_dose is not None:
        if not options.full or options.low or options.data:
            raise InputError("--simulate-dose goes with --full DIR alone")
        if options.simulate_dose >= 1:
            raise InputError(f"--simulate-dose is a share of the full dose, such as 0.25, not {options.simulate_dose}")
        (full,) = _without_test_patients([sources.pool(options.full, options)], options)
        return Material(list(map(Scan.alone, full)), simulated_dose=options.simulate_dose)
    if not needs_pairs(method) and options.low and options.full and not options.data:
        low, full = _without_test_patients(sources.pools(options), options)
        return Material(list(map(Scan.alone, full)), unpaired=join(map(slices_of, low)))
    data = sources.paired_dataset(options)
    for note in data.notes:
        say(note)
    published = set(TEST_PATIENTS.get(data.collection, ())) & set(data.patients)
    by_default = (options.data or published) and len(data.patients) > max(len(published), 1)
    if (options.test_patients or by_default) and options.test_patients != [NO_PATIENTS]:
        data, test = data.split(options.test_patients)
        _announce(test.patients)
    return Material(data.scans)


def run(options: Namespace) -> int:
    method = method_named(options.method)
    sources.check_output(options.out, options)
    if options.steps and method == GUSL_METHOD:
        raise InputError("--steps is for the networks; --budget sets the size of gusl")
    settings = Settings.parse([*options.set, *[f"steps={options.steps}"] * bool(options.steps)])
    given = {name: getattr(options, name) for name in ("budget", "recipe", "seed", "start", "strategy", "vgg")}
    train(method, _material(method, options), options.out, settings=settings, **given)
    print(f"The model is {options.out}. Use it with: ldct denoise INPUT OUTPUT --model {options.out}")
    return 0
