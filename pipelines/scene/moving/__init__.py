"""4D scenes: one set of splats, some of which nodes carry through time."""
