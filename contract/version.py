"""The version of the add-on and the backend, which must match."""

VERSION = "0.1.0"
