"""Writes programs in the df dialect, as text, for any front end.

From the bottom up:

- `types`, `builder`, `index`: scalar types, SSA values and index polynomials.
- `casts`, `integers`, `floats`, `ufuncs`: what NumPy means by an elementwise function.
- `control`, `arrays`, `views`, `function`: regions, memory and the calling convention.
- `reductions`, `linalg`: operations on whole arrays.
- `exchanges`: halos, and their exchange between ranks.
- `rows`: formulas over the rows of matrices.
"""
