"""Patient and dose, from the places where people put them. A patient's name is read here and goes no further."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from data_prep.known_sets import ANATOMY, PATIENT_IDS
from data_prep.privacy import CODE, pseudonym
from data_prep.series import DEFAULT_ANATOMY, Dose, Traits

DOSE_WORDS: dict[Dose, set[str]] = {
    "low": {"low", "quarter", "qd", "ld", "lowdose", "quarterdose", "input", "inputs"},
    "full": {"full", "fd", "nd", "ndct", "routine", "fulldose", "normaldose", "highdose", "target", "targets"},
}
DESCRIBED: dict[Dose, str] = {"low": r"(low|quarter)\W*dose|\bldct\b", "full": r"(full|routine|normal)\W*dose|\bndct\b"}
MAYO_ID = re.compile(r"(?<![a-z0-9])([cl]\d{3})(?![a-z0-9])", re.IGNORECASE)
TCIA_DESCRIPTION = re.compile(r"\b(low|full) dose images\b", re.IGNORECASE)
AAPM_NAME = re.compile(r"(L\d{3})[_ ]([QF]D)(?![a-z])", re.IGNORECASE)
PLACEHOLDERS = {"", "anonymous", "anonymized", "anonymised", "anon", "unknown", "none", "removed", "patient", "0"}


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text).lower())


@lru_cache(4096)
def dose_in_name(name: str) -> Dose | None:
    """The dose that a file's or folder's name states, if it states just one."""
    found = {word.rstrip("0123456789") for word in words(re.sub(r"(?i)(normal|high)[\W_]*dose|\dmm", _joined, name))}
    doses = [dose for dose, known in DOSE_WORDS.items() if found & known]
    # "LDCT" also names whole collections, so it counts only alone.
    return doses[0] if len(doses) == 1 else "low" if name.lower() == "ldct" else None


def _joined(match: re.Match[str]) -> str:
    return f" {match[1]}dose " if match[1] else " "


def without_dose(parts: Iterable[str]) -> str:
    """A path as it would read for either dose."""
    dropped = {"dose", "ldct", "normal", "high", *DOSE_WORDS["low"], *DOSE_WORDS["full"]}
    return "-".join(word for part in parts for word in words(part) if word not in dropped)


def _with_patient(traits: Traits, patient: str, candidates: Iterable[str]) -> Traits:
    """Set the patient, and the collection if one of `candidates` has a patient with this ID.

    A Mayo set's anatomy is known, and its headers are not trusted: AAPM's call some abdomens CHEST.
    """
    collection = next((name for name in candidates if patient.upper() in PATIENT_IDS[name]), "")
    return replace(traits, patient=patient, collection=collection, anatomy=ANATOMY.get(collection, traits.anatomy))


def from_header(traits: Traits, identifier: str, name: str, birth_date: str) -> Traits:
    """Add what a DICOM header says of patient and dose."""
    aapm = AAPM_NAME.match(name)
    named = not (aapm or CODE.fullmatch(name) or set(words(name)) <= PLACEHOLDERS)
    described = [dose for dose, pattern in DESCRIBED.items() if re.search(pattern, " ".join(words(traits.description)))]
    dose = described[0] if len(described) == 1 else dose_in_name(aapm[2]) if aapm else None
    identifier = aapm[1].upper() if aapm else "" if identifier.lower() in PLACEHOLDERS else identifier
    public = bool(CODE.fullmatch(identifier))
    patient = identifier if public else pseudonym(identifier or name) if identifier or named else ""
    tcia = ("tcia-chest", "tcia-abdomen") if TCIA_DESCRIPTION.search(traits.description) else ()
    identified = bool(named or birth_date or (identifier and not public))
    traits = replace(traits, dose="low" if traits.simulated else dose, identifier=identifier, identified=identified)
    return _with_patient(traits, patient, ("aapm",) if aapm else tcia)


@lru_cache(4096)
def from_path(traits: Traits, folders: Sequence[str], stem: str, named: Dose | None) -> Traits:
    """Fill in from the path what the header left open. `folders` starts with the searched folder's own name.

    `named` is the dose in the file's name.
    """
    stated = [named, *map(dose_in_name, reversed(folders))]
    dose = traits.dose or next((dose for dose in stated if dose), None)
    if traits.dose and (stated[0] or stated[1]) not in (None, traits.dose) and not traits.simulated:
        dose = None  # the header says one thing and the name another
    if traits.patient:
        return replace(traits, dose=dose)
    known = next(filter(None, map(MAYO_ID.search, (stem, *reversed(folders)))), None)
    if known:
        return _with_patient(replace(traits, dose=dose), known[1].upper(), PATIENT_IDS)
    return replace(traits, dose=dose, patient=pseudonym(without_dose((*folders[1:], stem))))


def find_foreign_prefixes(all_traits: Iterable[Traits]) -> set[str]:
    """Return the letters, of C and L, with which this data numbers patients whom Mayo's sets do not have.

    Without a header, the ID in a path is the only evidence, and a user's C001, C002 and C003 include Mayo's C002.
    """
    unknown = (traits for traits in all_traits if not (traits.identifier or traits.collection))
    return {traits.patient[0] for traits in unknown if MAYO_ID.fullmatch(traits.patient)}


def remove_coincidental_collection(traits: Traits, foreign_prefixes: set[str]) -> Traits:
    """Return `traits` without a collection that rests on an ID in the path with one of `foreign_prefixes`."""
    if traits.identifier or not traits.collection or traits.patient[0] not in foreign_prefixes:
        return traits
    return replace(traits, collection="", anatomy=DEFAULT_ANATOMY)
