"""What the add-on and the backend agree on. Needs only the standard library and numpy."""
