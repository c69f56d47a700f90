"""Gaussian scenes from pictures."""
