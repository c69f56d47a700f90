"""Panels, operators and their properties."""
