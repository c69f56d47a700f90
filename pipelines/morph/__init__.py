"""Morphs between pictures, after TwoSquared."""
