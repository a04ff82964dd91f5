"""Database filters: the rows for which a rule is true, as SQL, UCAST or an ORM's expression.

`translation` turns what partial evaluation leaves into `conditions`, which still mean what Rego
means. `lowering` turns those into `predicates` for the caller's tables, and settles there, once,
all that concerns NULL and the types of columns. The back ends only spell predicates.
"""
