"""Backends for `gt4py.next`."""
