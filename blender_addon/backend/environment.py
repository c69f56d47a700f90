"""The steps that build a Python environment for the backend. Only the standard library: `start.py` runs them too."""

import os
import sys
from pathlib import Path


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def build_steps(
    environment: Path, packages: list[str], pins: Path | None, python: str = sys.executable
) -> dict[str, list[str]]:
    """Commands by their titles. Only wheels are taken, so that nothing needs a compiler."""
    install = [str(python_in(environment)), "-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input"]
    constraints = ["--constraint", str(pins)] if pins else []
    return {
        "Creating the environment": [python, "-I", "-m", "venv", str(environment)],
        "Installing packages": [*install, "--only-binary", ":all:", *constraints, *packages],
    }
