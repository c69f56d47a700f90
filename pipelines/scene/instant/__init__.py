"""The instant engine: one picture, its depth, and what a camera move reveals around and behind it."""
