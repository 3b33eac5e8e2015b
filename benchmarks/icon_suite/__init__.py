"""The parts of benchmarks/icon.py."""
