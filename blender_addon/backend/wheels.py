"""Downloads wheels. uv would too, but it tells no byte count, and begins a file again after an interruption."""

import errno
import hashlib
import http.client
import shutil
import ssl
import threading
import tomllib
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...contract.errors import SplatweenError

PATIENCE = 30.0  # seconds without a byte
_TRIES = 3  # in a row that bring nothing
_UNPACKED = 3.2  # an environment's size over its wheels'
_AT_ONCE = 6
_INTERRUPTIONS = (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError, ssl.SSLError)


@dataclass(frozen=True)
class Wheel:
    url: str
    size: int  # 0 where the index does not say
    digest: str  # SHA-256, likewise

    @property
    def name(self) -> str:
        return Path(urllib.parse.unquote(urllib.parse.urlsplit(self.url).path)).name


def remote_wheels(lock: str) -> list[Wheel]:
    """Of a pylock.toml for one machine. Where several fit, any will do."""
    listed = [each["wheels"][-1] for each in tomllib.loads(lock).get("packages", ()) if each.get("wheels")]
    remote = [each for each in listed if each.get("url", "").startswith("http")]
    return [Wheel(each["url"], each.get("size", 0), each.get("hashes", {}).get("sha256", "")) for each in remote]


def download(wheels: list[Wheel], folder: Path, report: Callable[[int, int], None]) -> list[Path]:
    """`report` hears the bytes done and due. One that is refused is left to uv, which knows the user's passwords."""
    folder.mkdir(parents=True, exist_ok=True)
    failed = threading.Event()

    def arrived() -> int:
        return sum(max(_size(folder / each.name), _size(_part(folder / each.name))) for each in wheels)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        wheels = sorted(pool.map(_measured, wheels), key=lambda each: -each.size)
        due = sum(each.size for each in wheels)
        if (short := (1 + _UNPACKED) * due - arrived() - shutil.disk_usage(folder).free) > 0:
            raise OSError(errno.ENOSPC, f"{short / 1e9:.1f} GB more is needed", str(folder))
        fetches = [pool.submit(_fetch, each, folder / each.name, failed) for each in wheels]
        try:
            while not all(each.done() for each in fetches):
                report(min(arrived(), due), due)
                for each in wait(fetches, 0.2).done:
                    each.result()
        finally:
            failed.set()
    return [path for each in fetches if (path := each.result())]


def _fetch(wheel: Wheel, path: Path, failed: threading.Event) -> Path | None:
    if _is_whole(wheel, path):
        return path
    part, fruitless, furthest = _part(path), 0, 0
    while not failed.is_set():
        try:
            if not wheel.size or _size(part) < wheel.size:
                _append(wheel, part, failed)
            if _is_whole(wheel, part):
                return part.replace(path)
            cause = "it was cut short"
            if _size(part) >= wheel.size:
                cause = "it arrived damaged"
                part.unlink()
        except _INTERRUPTIONS as error:
            if not _size(part) and isinstance(error, urllib.error.URLError):
                return None
            cause = "it stalled" if isinstance(error, TimeoutError) else "the connection broke"
        fruitless, furthest = (0, _size(part)) if _size(part) > furthest else (fruitless + 1, furthest)
        if fruitless == _TRIES:
            raise SplatweenError(
                f"{wheel.name} could not be downloaded: {cause}.",
                "Check the connection and try again. It goes on from where it stopped.",
            )
    return None


def _append(wheel: Wheel, part: Path, failed: threading.Event) -> None:
    start = _size(part) if wheel.size else 0
    response = _open(wheel, "GET", {"Range": f"bytes={start}-"} if start else {})
    with response, part.open("ab" if response.status == 206 else "wb", buffering=0) as file:
        while not failed.is_set() and (chunk := response.read1(1 << 20)):
            file.write(chunk)


def _measured(wheel: Wheel) -> Wheel:
    if wheel.size:
        return wheel
    try:
        with _open(wheel, "HEAD", {}) as response:
            return replace(wheel, size=int(response.headers.get("Content-Length", 0)))
    except _INTERRUPTIONS:
        return wheel


def _open(wheel: Wheel, method: str, headers: dict[str, str]) -> Any:
    request = urllib.request.Request(wheel.url, None, headers | {"User-Agent": "splatween"}, method=method)
    return urllib.request.urlopen(request, timeout=PATIENCE)


def _is_whole(wheel: Wheel, path: Path) -> bool:
    if not _size(path) or wheel.size not in (0, _size(path)):
        return False
    with path.open("rb") as file:
        return wheel.digest in ("", hashlib.file_digest(file, "sha256").hexdigest())


def _part(path: Path) -> Path:
    return path.with_name(f"{path.name}.part")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
