"""The add-on."""
