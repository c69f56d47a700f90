"""The model catalogue."""

from dataclasses import dataclass
from functools import cache

from .tables import BUILT_IN, read_tables


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    licence: str
    megabytes: int
    purpose: str
    repository: str = ""  # on Hugging Face; none for weights that ship with Splatween
    optional: bool = False  # something else serves where it cannot be had


@cache
def models() -> dict[str, Model]:
    return read_tables(BUILT_IN / "models.toml", Model)
