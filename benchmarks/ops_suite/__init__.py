"""The parts of ops.py. Only its worker processes import PyTorch."""
