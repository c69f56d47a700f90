"""Finds weights in Hugging Face's cache, and downloads them. Does not import torch."""

from pathlib import Path

import huggingface_hub

from ...contract.errors import SplatweenError
from ...presets import folders
from ...presets.models import Model

FILES = ("config.json", "model.safetensors")


def cached(model: Model) -> Path | None:
    """The folder of a complete download, which is named after its revision."""
    found = [huggingface_hub.try_to_load_from_cache(model.repository, name) for name in FILES]
    return Path(str(found[0])).parent if all(isinstance(each, str) for each in found) else None


def download(model: Model) -> Path:
    try:
        return Path(huggingface_hub.snapshot_download(model.repository, allow_patterns=list(FILES)))
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        if huggingface_hub.is_offline_mode():
            raise SplatweenError(
                f"{model.title} is not on this computer, and downloads are turned off.",
                "In Blender, turn on Preferences > System > Allow Online Access; elsewhere, unset HF_HUB_OFFLINE.",
            ) from error
        _refusal(model).parent.mkdir(parents=True, exist_ok=True)
        _refusal(model).write_text(str(error), "utf-8")
        raise SplatweenError(
            f"{model.title} could not be downloaded ({str(error).strip().splitlines()[0]}).",
            "Check the connection and the free disk space, then run `splatween models --download`.",
        ) from error


def worth_trying(model: Model) -> bool:
    """An optional model is tried once, so that one that cannot be had never slows later runs."""
    return not model.optional or not _refusal(model).exists()


def _refusal(model: Model) -> Path:
    return folders.home() / "unavailable" / f"{model.name}.txt"
