"""Parses the names of measures, as ir_measures writes them, `AP(rel=2)@100`, or trec_eval, `ndcg_cut.5,10`."""

import ast
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.wording import clip, listed
from searchproof.proofs.eval.measures.formulas import CLICK_FAMILIES, FAMILIES, Family, Measure
from searchproof.proofs.eval.measures.passages import PASSAGE_FAMILIES

DEFAULT = ("nDCG@10", "AP", "RR", "P@10", "R@100")
OFFICIAL = "official"  # what trec_eval prints when no measure is named

_OFFICIAL = "num_q num_ret num_rel num_rel_ret map gm_map Rprec bpref recip_rank iprec_at_recall P"
_SPELLINGS = {name.lower(): name for name in (*FAMILIES, *CLICK_FAMILIES, *PASSAGE_FAMILIES)} | {
    "map": "AP",
    "mrr": "RR",
    "precision": "P",
    "recall": "R",
}
_TREC_CUTOFFS = {"success": "1,5,10", "iprec_at_recall": "0,.1,.2,.3,.4,.5,.6,.7,.8,.9,1"}
_TREC_USUAL_CUTOFFS = "5,10,15,20,30,100,200,500,1000"
_TREC_PERSISTENCE = 0.9
_Grade = Annotated[float, Meta(gt=0, le=1e9)]
_PARAMS: dict[str, tuple[Any, str]] = {
    "rel": (_Grade, "a grade above 0"),
    "max_rel": (Annotated[float, Meta(gt=0, le=900)], "the highest grade on the scale"),
    "p": (Annotated[float, Meta(gt=0, lt=1)], "a number between 0 and 1"),
    "dcg": (Literal["log2", "exp-log2"], "log2 or exp-log2"),
    "gains": (dict[float, Annotated[float, Meta(ge=0, le=1e9)]], "a gain for each grade, like {1:1,2:10}"),
    "trec_eval": (Literal[9, 10], "9 or 10"),
    "judged_only": (bool, "True or False"),
}


def parse_measures(texts: Iterable[str], rel: float = 1, families: Mapping[str, Family] = FAMILIES) -> list[Measure]:
    """Returns the named measures, each once. `rel` is the lowest relevant grade, unless a measure names its own."""
    names = [name for text in texts for part in _split(text) for name in _from_trec_eval(part)]
    return list({measure.name: measure for measure in (_parse(name, rel, families) for name in names)}.values())


def trec_eval_name(measure: Measure, rel: float) -> str:
    """Returns trec_eval's name for the measure when it is run with `-l rel`, or our own name if it has none.

    A candidate name is right only if it parses back to the same measure.
    """
    candidates = []
    if "p" in measure.params:
        candidates += ["rbp", f"rbp_p={measure['p']:g}"]
    elif gains := measure.params.get("gains"):
        pairs = (f"{_format_param(grade)}={_format_param(gain)}" for grade, gain in gains.items())
        candidates.append(f"ndcg_{','.join(pairs)}")
    uncut, with_cutoff = measure.family.trec
    at = f"{measure['recall']:.2f}" if measure.family.at == "recall" else measure.k
    if at is None and uncut:
        candidates.append(uncut)
    elif at is not None and with_cutoff:
        candidates.append(f"{with_cutoff}_{at}")
    for candidate in candidates:
        with suppress(InputError):
            if parse_measures([candidate], rel) == [measure]:
                return candidate
    return measure.name


def _split(text: str) -> list[str]:
    """Splits a list of measures at spaces and commas, except inside brackets and between cut-offs."""
    parts = re.split(r"[\s,]+(?=[A-Za-z])(?![^(]*\))", text.strip().replace(OFFICIAL, _OFFICIAL))
    return [re.sub(r"\s", "", part) for part in parts]


def _from_trec_eval(text: str) -> list[str]:
    if match := re.fullmatch(r"rbp(?:[._]p=([\d.]+))?", text):
        return [f"RBP(p={match[1] or _TREC_PERSISTENCE})"]
    if match := re.fullmatch(r"ndcg[._]([\d.]+=[\d.=,]+)", text):
        return [f"nDCG(gains={{{match[1].replace('=', ':')}}})"]
    for name, family in FAMILIES.items():
        uncut, with_cutoff = family.trec
        if uncut and text == uncut:
            return [name]
        if with_cutoff and (match := re.fullmatch(rf"{with_cutoff}(?:[._]([\d.,]+))?", text)):
            cutoffs = (match[1] or _TREC_CUTOFFS.get(with_cutoff, _TREC_USUAL_CUTOFFS)).split(",")
            return [f"{name}@{cutoff if family.at == 'recall' else cutoff.partition('.')[0]}" for cutoff in cutoffs]
    return [text]


def _parse(text: str, rel: float, families: Mapping[str, Family]) -> Measure:
    match = re.fullmatch(r"(\w+)(?:\((.*)\))?(?:@([^@()]*))?(?:\((.*)\))?", text)
    if not match or match[1].lower() not in _SPELLINGS:
        hint = did_you_mean(match[1] if match else text, families)
        raise InputError(f'"{clip(text, 80)}" is not a measure.', f"{hint} Write it like nDCG@10 or 'AP(rel=2)@100'.")
    name = _SPELLINGS[match[1].lower()]
    if name not in families:
        needs = "judgments of ids" if name in FAMILIES else "a click log" if name in CLICK_FAMILIES else "--questions"
        raise InputError(f"{name} needs {needs}.", f"These can be given here: {listed(families, 20)}.")
    family = families[name]
    given = _params(text, name, family, ",".join(filter(None, (match[2], match[4]))))
    if rel != 1 and family.takes.get("rel") is not None:
        given.setdefault("rel", rel)
    arguments = ",".join(f"{key}={_format_param(value)}" for key, value in given.items())
    label = f"{name}({arguments})" if given else name
    params, at = {**family.takes, **given}, match[3]
    if family.at == "recall":
        if at is None or not re.fullmatch(r"0\.?|0?\.\d+|1(\.0*)?", at):
            raise InputError(f'"{text}" needs a recall level from 0 to 1.', f"Write it like {name}@0.5.")
        return Measure(f"{label}@{float(at)}", family, None, params | {"recall": float(at)})
    if at is None and family.at == "any":
        return Measure(label, family, None, params)
    if at is None or not re.fullmatch(r"0*[1-9][0-9]{0,8}", at):
        raise InputError(f'"{text}" needs a cut-off that is a whole number from 1.', f"Write it like {name}@10.")
    return Measure(f"{label}@{int(at)}", family, int(at), params)


def _params(text: str, name: str, family: Family, written: str) -> dict[str, Any]:
    params, takes = {}, family.takes
    for part in filter(None, re.split(r",(?![^{]*\})", written)):
        key, _, value = part.partition("=")
        if key not in takes:
            raise InputError(f'"{text}": {name} has no parameter "{key}".', f"It takes: {listed(takes) or 'none'}.")
        shape, wanted = _PARAMS[key]
        try:
            # A shell strips the quotes from dcg='exp-log2'.
            is_a_word = value[:1].isalpha() and shape is not bool
            params[key] = msgspec.convert(value if is_a_word else ast.literal_eval(value.capitalize()), shape)
        except (ValueError, SyntaxError, TypeError, RecursionError, msgspec.ValidationError):
            raise InputError(f'"{text}": {key} cannot be "{value}".', f"It must be {wanted}.") from None
    return params


def _format_param(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_format_param(grade)}:{_format_param(gain)}" for grade, gain in value.items()) + "}"
    return repr(value) if isinstance(value, str | bool) else f"{value:.15g}"
