"""Finding the quickest schedule by measurement, and keeping it.

- `results`: what a result is, and which calls it holds for.
- `files`: their file.
- `search`: trying the choices that the compiler offers for one call.
- `state`: what this process uses, and whether it is tuning.
- `builds`: compiling with a result.
"""
