"""Keys as the user knows them. The core knows them as whole numbers and labels."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError
from sigmafit._data.arrays import as_array
from sigmafit._model.columns import listing


class KeyType(NamedTuple):
    dtype: "np.dtype[Any] | None"
    """None for text, and object for decimals and for `objects`."""
    from_file: bool = False
    objects: Mapping[str, Any] | None = None
    """By label, keys that are neither text, numbers nor times."""

    @property
    def kind(self) -> str:
        """numpy's letter for text, time stamps, durations or numbers."""
        if self.dtype is None or self.objects:
            return "U"
        return self.dtype.kind if self.dtype.kind in "Mm" else "i"


def text_of(label: bytes) -> str:
    return label.decode(errors="surrogateescape")


def label_of(key: Any) -> str:
    """As the core writes it."""
    from decimal import Decimal

    if isinstance(key, Integral):
        return str(int(key))
    if isinstance(key, Decimal):
        digits = f"{key + 0 if key == 0 else key:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return _core.labels_of(np.array([key], float))[0] or "" if isinstance(key, Real) else str(key)


def joined_types(
    known: Sequence[KeyType | None], found: Sequence[KeyType | None], names: Sequence[str]
) -> list[KeyType | None]:
    """The types that hold the keys of both sides."""

    def joined(a: KeyType | None, b: KeyType | None) -> KeyType | None:
        if a is None or b is None:
            return a or b
        # A file spells its numbers as text.
        spelt = [key for key in (a, b) if key.from_file and key.dtype is None]
        has_integers = any(key.dtype is not None and key.dtype.kind in "iu" for key in (a, b))
        if a.kind != b.kind and not (spelt and has_integers):
            raise DataError(
                f"the keys must be like the earlier {listing(names)}: text, numbers or dates as "
                "they were (a CSV file's keys are text, or dates if they are plainly dates or "
                "date_format= says how to read them)"
            )
        if a.objects or b.objects:
            return KeyType(np.dtype(object), objects={**(a.objects or {}), **(b.objects or {})})
        if a.dtype is None or b.dtype is None:
            return a if a.dtype is None and not a.from_file else b if b.dtype is None else a
        return a._replace(dtype=np.promote_types(a.dtype, b.dtype))

    if len(known) != len(found):
        raise DataError(f"there must be a column of keys for each of {listing(names)}")
    return list(map(joined, known, found))


def _number(label: str, is_decimal: bool) -> Any:
    from decimal import Decimal

    return (
        int(label)
        if label.lstrip("-").isdecimal()
        else Decimal(label)
        if is_decimal
        else float(label)
    )


def as_given(whole: Array, is_labelled: Array, labels: list[str], key: KeyType | None) -> Array:
    dtype = None if key is None else key.dtype
    if key is None or dtype is None or key.objects:
        # A file's keys are text, so that 04 is not 4. If nothing is lost by it, they are integers.
        if key and key.from_file and not labels:
            return whole
        texts = np.empty(len(whole), object)
        texts[is_labelled], texts[~is_labelled] = labels, whole[~is_labelled].astype(str)
        objects = key.objects if key else None
        return np.fromiter(map(objects.get, texts, texts), object, len(texts)) if objects else texts
    keys = whole.astype(object) if labels else whole
    if labels:
        keys[is_labelled] = [_number(label, dtype.kind in "OMm") for label in labels]
    if dtype.kind in "Mm":
        if labels:  # beyond the years that nanoseconds reach
            return np.array((keys // 1000).astype(np.int64), f"{dtype.kind}8[us]").astype(
                dtype if np.datetime_data(dtype)[0] != "ns" else f"{dtype.kind}8[us]"
            )
        return whole.view(f"{dtype.kind}8[ns]").astype(dtype)
    is_exact = dtype.kind != "f" or not labels or all(float(k) == k for k in keys)
    return keys.astype(dtype) if dtype.kind in "bu" or (labels and is_exact) else keys


def order_of(column: Array, kind: Literal["stable"] | None) -> Array:
    if column.dtype.kind != "O":
        return np.argsort(column, kind=kind)
    keys = column.tolist()
    if (order := _core.order_of_texts(keys)) is not None:
        return order
    try:
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)
    except TypeError:
        return order_of(np.array(list(map(str, keys)), object), kind)


def range_of(key: Any, column: Array, key_type: KeyType | None) -> tuple[int, int]:
    """Where a key is in a sorted column. A file's whole numbers answer to their text too."""
    try:
        if key_type and key_type.objects:
            places = [i for i, own in enumerate(column) if own == key]
            return places[0], places[-1] + 1
        if column.dtype.kind in "Mm":
            key = getattr(key, "start_time", key)
            key = np.datetime64(key) if isinstance(key, str) else as_array([key], "key")[0][0]
        elif key_type and key_type.dtype is None and column.dtype.kind == "O":
            key = key.decode() if isinstance(key, bytes) else str(key)
        elif isinstance(key, str):
            key = int(key) if str(int(key)) == key else None
        elif column.dtype.kind == "f":
            key = column.dtype.type(key)
        return int(column.searchsorted(key, "left")), int(column.searchsorted(key, "right"))
    except (TypeError, ValueError, OverflowError, IndexError):
        return 0, 0


def sorted_keys(
    table: _core.GroupTable, types: Sequence[KeyType | None]
) -> tuple[list[Array], Array]:
    """Each key column in sorted order, and the table's group at each place."""
    columns = [as_given(*found, key) for found, key in zip(table.key_columns(), types, strict=True)]
    order = order_of(columns[-1], None)
    for column in columns[-2::-1]:
        order = order[order_of(column[order], "stable")]
    return [column[order] for column in columns], order
