"""Finding the quickest schedule by measurement, and keeping it.

- `table`: the results, and their file.
- `search`: trying the choices that the compiler offers for one call.
- `state`: what this process has loaded, and whether it is tuning.
"""
