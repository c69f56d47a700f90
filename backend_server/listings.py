"""What `splatween models` and `splatween presets` print."""

from ..contract.errors import SplatweenError
from ..presets import folders
from ..presets.camera_moves import camera_moves
from ..presets.models import Model, models


def list_presets() -> None:
    _print_table([(move.name, move.description) for move in camera_moves().values()])
    print(f"\nJoin two with +, as in orbit-left+dolly-in. Add your own as TOML files in {folders.user_presets()}")


def list_models() -> None:
    from ..pipelines.models import hub

    def state(model: Model) -> str:
        return "built in" if not model.repository else "downloaded" if hub.cached(model) else "missing"

    rows = [(each.title, state(each), f"{each.megabytes} MB", each.licence, each.purpose) for each in models().values()]
    _print_table(rows)


def download_models() -> None:
    from ..pipelines.models import hub

    for model in models().values():
        if model.repository and not hub.cached(model):
            try:
                hub.download(model)
            except SplatweenError as error:
                if not model.optional:
                    raise
                print(f"{error.message} Splatween works without it.")


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
