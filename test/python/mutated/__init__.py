"""Robustness tests on changed copies of programs, which `runs` feeds to the tools."""
