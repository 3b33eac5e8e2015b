"""Differential tests on programs that Hypothesis writes.

A `program` is the text of a NumPy function with DaCe's annotations.

- `strategies` draws one from `idioms`, `statements` and `expressions`, which share a `draft`.
  For DaCe alone, they add the forms in `functions`, `conditions`, `loops` and `subscripts`.
- `reference` runs it in NumPy, and rejects a case whose result could depend on rounding.
- `front_ends` makes df of it, by DaCe or by the much quicker `lowering`.
- `interpreter` runs that df before any pass has seen it, with the help of `arithmetic`.
- `comparison` holds the interpreter and a target to NumPy's result, exactly.
- `search` looks for a difference, and shrinks it with the help of `pruning`.
- `__main__` is the long mode, with a `worker`.
"""
