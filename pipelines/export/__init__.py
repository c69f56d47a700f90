"""Writes results for game engines, and reads other tools' splats."""
