"""`ldct denoise`."""

import hashlib
from argparse import Namespace
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace

import ldct
from data_prep.dicom_write import Derivation
from data_prep.inventory import read_frame, scan
from data_prep.rewrite import rewrite
from data_prep.series import DENOISED_MARK, UNCHANGED_MARK, Frame, Series, Traits
from data_prep.source_file import Change, Job, no_change
from ldct.commands import account
from ldct.commands.outcome import conclude
from ldct.options import choice_of
from ldct_core.denoiser import Denoiser, check_settings
from ldct_core.errors import NotUsable
from ldct_core.hu import tame
from ldct_core.model_file import model_digest
from ldct_core.parallel import threaded_map
from ldct_core.slices import Slices

SMOOTHING, UNCHANGED, SERIES_OFFSET = ("113087", "Smoothing"), ("UNCHANGED", "Unchanged copy", "99LDCT"), 1000
DENOISED_BEFORE = "ldct has denoised it before (--again does so once more)"


def _derivation(options: Namespace) -> Derivation:
    """Its label tells any two settings apart in a list of series."""
    digest = model_digest(ldct.model_path(options.model))
    name = options.model if options.model in ldct.BUNDLED else "own model"
    strength = f"strength {options.strength:.12g}"
    noise = f"noise {options.noise_hu:.12g} HU" if options.noise_hu else ""
    short = name if options.model in ldct.BUNDLED else f"model {digest[:6]}"
    label = ", ".join(filter(None, (short, strength * (options.strength != 1), noise)))
    settings = ", ".join(filter(None, (f"{name} {digest[:12]}", strength, noise)))
    description = f"{DENOISED_MARK} {ldct.__version__} ({settings}); for research"
    return Derivation(f"Denoised ({label})", description, DENOISED_MARK, SMOOTHING, SERIES_OFFSET)


@dataclass
class _Planner:
    """Decides for each series, before any of it is written, whether it changes: only then is it labelled denoised."""

    model: Denoiser
    options: Namespace
    derivation: Derivation
    left_alone: dict[tuple[str, str], str] = field(default_factory=dict)  # why, by family

    def _why_unchanged(self, family: list[Series]) -> str:
        if any(series.traits.denoised for series in family) and not self.options.again:
            return DENOISED_BEFORE

        def why(frame: Frame) -> str | None:
            with suppress(NotUsable):  # it is reported when its file is written
                hu = tame(read_frame(family[0].traits.kind, frame))
                return self.model.plan(hu, self.options.strength, self.options.noise_hu).left_alone
            return None

        frames, reasons = [frame for series in family for frame in series.frames], Counter[str]()
        for reason in threaded_map(why, [frames[len(frames) // 2], *frames]):
            if reason == "":
                return ""
            reasons.update([reason] if reason else [])
        return max(reasons, key=reasons.__getitem__, default="")

    def _change(self, slices: Slices, _: Traits) -> Change:
        removed = self.model.remover(slices, self.options.strength, self.options.noise_hu)
        return lambda number: -removed(number)

    def __call__(self, family: list[Series]) -> Job:
        if not (reason := self._why_unchanged(family)):
            return Job(self.derivation, self._change, self.model.reach)
        self.left_alone[family[0].traits.family] = reason
        description = f"{UNCHANGED_MARK} {ldct.__version__}"
        unchanged = replace(self.derivation, label="Unchanged", description=description, mark="", code=UNCHANGED)
        return Job(unchanged, no_change)


def run(options: Namespace) -> int:
    check_settings(options.strength, options.noise_hu)
    inventory = scan(options.input, options.slice_axis)
    chosen, model = choice_of(options).among(inventory), ldct.load(options.model)
    planner = _Planner(model, options, _derivation(options))
    caption = f"{planner.derivation.description}; {hashlib.sha256(bytes(inventory.root)).hexdigest()[:12]}"
    if options.picture:
        account.check_picture(options.picture, inventory.root, caption)
    outcome = rewrite(inventory, options.output, planner, chosen=chosen, map_work=model.map, picture=options.picture)
    series = [replace(one, where=inventory.shown(one.location, options.paths)) for one in outcome.series]
    if options.picture:
        account.draw(series, outcome, options.picture, caption)
    code = conclude(outcome, inventory, options.output)
    for one in series:
        print(account.line(one, outcome, planner.left_alone.get(one.traits.family, ""), options.noise_hu))
    return code
