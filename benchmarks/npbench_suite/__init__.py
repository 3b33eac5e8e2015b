"""The parts of npbench.py."""
