"""The columns and the formula in a saved file's header. Each field is named here and in
docs/format.md, so that no class's own names are part of the format."""

from typing import TYPE_CHECKING, Any, TypeVar

from sigmafit._core import Quantity
from sigmafit._model.columns import NO_COLUMNS, Columns

if TYPE_CHECKING:
    from sigmafit._model.formula import Formula

_Value = TypeVar("_Value")
_TIMES = {"time stamp": Quantity.TIME_STAMP, "duration": Quantity.DURATION}


def checked(value: object, kind: type[_Value]) -> _Value:
    if type(value) is not kind:
        raise ValueError(f"it has {type(value).__name__} in place of {kind.__name__}")
    return value


def _texts(values: object) -> tuple[str, ...]:
    return tuple(checked(value, str) for value in checked(values, list))


def _optional_text(value: object) -> str | None:
    return None if value is None else checked(value, str)


def fields_of_columns(columns: Columns) -> dict[str, Any]:
    return {
        "x": columns.x,
        "y": columns.y,
        "single": columns.single,
        "x_named": columns.x_named,
        "y_named": columns.y_named,
        "weights": columns.weights,
        "left_out": columns.left_out,
        "by": columns.by,
        "where": columns.where,
        "yerr": columns.yerr,
        "formula": columns.formula and _fields_of_formula(columns.formula),
        "levels": columns.levels if columns.is_dense else None,
    }


def columns_from(fields: Any) -> Columns:
    columns = Columns(
        x=_texts(fields["x"]),
        y=_texts(fields["y"]),
        single=checked(fields["single"], bool),
        x_named=checked(fields["x_named"], bool),
        y_named=checked(fields["y_named"], bool),
        weights=_optional_text(fields["weights"]),
        left_out=_texts(fields["left_out"]),
        by=_texts(fields["by"]),
        where=_optional_text(fields["where"]),
        formula=None if fields["formula"] is None else _formula_from(fields["formula"]),
        levels=tuple(map(_texts, fields["levels"] or ())),
        is_dense=fields["levels"] is not None,
        yerr=yerr if type(yerr := fields.get("yerr", False)) is bool else checked(yerr, float),
    )
    formula = columns.formula
    if not columns.y or (formula and len(formula.targets) != len(columns.y)):
        raise ValueError("it lacks a target")
    if columns.is_dense and not (formula and len(columns.levels) == len(formula.factors)):
        raise ValueError("its levels do not match its factors")
    if formula and not columns.is_dense and len(formula.variable_places) != len(columns.x):
        raise ValueError("its names do not match its formula")
    return columns


def _fields_of_formula(formula: "Formula") -> dict[str, Any]:
    def terms(some: Any) -> Any:
        return [[[atom.text, atom.power] for atom in term] for term in some]

    def factors(some: Any) -> Any:
        return [{"text": f.text, "kind": f.kind, "order": f.order} for f in some]

    bar = {
        "absorbed": list(map(factors, formula.absorbed)),
        "endogenous": formula.endogenous,
        "instruments": terms(formula.instruments),
    }
    words = {quantity: word for word, quantity in _TIMES.items()}
    return {
        "text": formula.text,
        "targets": formula.targets,
        "intercept": formula.intercept,
        "terms": terms(formula.terms),
        "summed": terms(formula.summed),
        "factors": factors(formula.factors),
        **({"bar": bar} if formula.has_bar else {}),
        **({"pi": formula.pi} if formula.pi else {}),
        "times": [[name, words[quantity]] for name, quantity in formula.quantities.items()],
        "knots": [[text, knots] for text, knots in formula.knots.items()],
    }


def _formula_from(fields: Any) -> "Formula":
    from sigmafit._model.formula import Factor, Formula
    from sigmafit._model.syntax import Atom, parse_formula

    def atom(text: object, power: object) -> Atom:
        ((own,),) = parse_formula(f"y ~ {checked(text, str)}^{checked(power, int)}").terms
        return own._replace(text=str(text))

    def terms(some: Any) -> Any:
        return tuple(tuple(atom(*pair) for pair in term) for term in some)

    def factors(some: Any) -> tuple[Factor, ...]:
        return tuple(
            Factor(checked(f["text"], str), checked(f["kind"], str), _texts(f["order"]))
            for f in some
        )

    bar = fields.get("bar", {"absorbed": (), "endogenous": 0, "instruments": ()})
    formula = Formula(
        text=checked(fields["text"], str),
        targets=_texts(fields["targets"]),
        terms=terms(fields["terms"]),
        intercept=checked(fields["intercept"], bool),
        summed=terms(fields["summed"]),
        factors=factors(fields["factors"]),
        has_bar="bar" in fields,
        absorbed=tuple(map(factors, bar["absorbed"])),
        endogenous=checked(bar["endogenous"], int),
        instruments=terms(bar["instruments"]),
        pi=checked(fields.get("pi", ""), str),
        quantities={checked(name, str): _TIMES[word] for name, word in fields["times"]},
        knots={text: tuple(map(float, knots)) for text, knots in fields["knots"]},
    )
    if any(len(formula.knots[text]) != spline.df + 1 for text, spline in formula.splines.items()):
        raise ValueError("its knots do not match its splines")
    return formula


def upgraded(fields: Any, payload_bytes: int) -> dict[str, Any]:
    """The header of version 1 as that of version 2. Its payload is one section, unchanged."""
    model, columns, is_groups = dict(fields["model"]), fields["columns"], fields["kind"] == "groups"
    if is_groups:
        from_file = bool(model.pop("from_file"))
        model["keys"] = [
            {"dtype": dtype, "from_file": from_file, "as_text": dtype is None}
            for dtype in model.pop("key_dtypes")
        ]
    section = {"name": "groups" if is_groups else "sums", "bytes": payload_bytes, "required": True}
    may_be_rounded = (
        not is_groups and model["degree"] < 2 and len((columns or {"x": ()})["x"]) >= 16
    )
    absent: dict[str, Any] = fields_of_columns(NO_COLUMNS) | {"left_out": [], "by": []}
    return {
        "kind": fields["kind"],
        "model": model,
        "columns": columns and absent | columns,
        "rows": {"rounded": may_be_rounded, "filtered": 0, "files": []},
        "sections": [section],
    }
