"""Gives a bare mesh the colours of one picture of it."""
