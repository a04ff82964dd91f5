"""`Filter`: the rows that a rule allows, ready to be applied to a query."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NoReturn, get_args

from regate.filters.conditions import ALWAYS, NEVER, Condition
from regate.filters.dialects import DIALECTS, Placeholder
from regate.filters.lowering import lower
from regate.filters.tables import Table, parameterised
from regate.filters.ucast import VARIANTS, TableRow, write_ucast

if TYPE_CHECKING:
    from django.db.models import Q
    from sqlalchemy import ColumnElement


@dataclass(frozen=True, slots=True, eq=False)
class Filter:
    """Every form of it is a whole condition, also when it allows nothing or everything.

    A form that cannot be exact raises `RegoError`, with the line of the policy that is the cause.
    """

    condition: Condition = field(repr=False)
    _: KW_ONLY
    unknowns: tuple[str, ...]
    tables: tuple[str, ...]  # those that the unknowns name. Empty if all of `input` is unknown
    mask_rule: str = ""
    masks: Mapping[str, Any] | None = None  # the value of the mask rule, for the caller to apply
    decision_id: str = ""
    revision: str = ""

    @property
    def allows_nothing(self) -> bool:
        """Whether that is plain without looking at any row, so that the query can be spared."""
        return self.condition == NEVER

    @property
    def allows_everything(self) -> bool:
        return self.condition == ALWAYS

    def __bool__(self) -> NoReturn:
        raise TypeError("a Filter is neither true nor false: apply it, or read `allows_nothing`")

    def sqlalchemy(self, /, **models: Any) -> "ColumnElement[bool]":
        """For `where`. Each table is given as a mapped class, an alias or a `Table`."""
        _require("sqlalchemy")
        from regate.filters.sqlalchemy import clause

        self._check_names(models)
        if missing := [name for name in self.tables if name not in models]:
            raise TypeError(f"give the model of `input.{missing[0]}`, as in {missing[0]}=Model")
        return clause(self.condition, models)

    def django(self, table: str | None = None) -> "Q":
        """For `filter`. `table` says which unknown the model is, if they name more than one."""
        _require("django")
        from regate.filters.django import as_q

        if table is None and len(self.tables) != 1:
            raise TypeError("say which unknown the queryset's model is, as in django('docs')")
        table = self.tables[0] if table is None else table
        self._check_names([table])
        return as_q(self.condition, table)

    def sql(
        self, dialect: str, /, *, placeholder: Placeholder | None = None, **tables: str | Table
    ) -> tuple[str, list[Any]]:
        """The text that follows WHERE, and its parameters. A table has its name in the policy,
        unless it is given another name or a `Table`."""
        if dialect not in DIALECTS:
            raise ValueError(f"unknown dialect {dialect!r}: use {', '.join(DIALECTS)}")
        if placeholder not in (None, *get_args(Placeholder)):
            raise ValueError(f"the placeholder is one of {', '.join(get_args(Placeholder))}")
        self._check_names(tables)
        described = {name: Table(it) if isinstance(it, str) else it for name, it in tables.items()}
        chosen = DIALECTS[dialect]
        return parameterised(self.condition, described, chosen, placeholder or chosen.placeholder)

    def ucast(self, variant: str = "all") -> dict[str, Any]:
        """A tree of UCAST conditions, for an adapter that treats NULL as SQL does."""
        if variant not in VARIANTS:
            raise ValueError(f"unknown variant {variant!r}: use {', '.join(VARIANTS)}")
        return write_ucast(lower(self.condition, TableRow), VARIANTS[variant])

    def _check_names(self, names: Collection[str]) -> None:
        """A table that was not unknown was undefined, and under `not` that allows every row."""
        if self.tables and (others := [name for name in names if name not in self.tables]):
            known = ", ".join(f"input.{name}" for name in self.tables)
            raise TypeError(f"`input.{others[0]}` is not among the unknowns, which are {known}")


def _require(extra: str) -> None:
    if find_spec(extra) is None:
        raise ImportError(f"this needs {extra}: run `pip install 'regate[{extra}]'`")
