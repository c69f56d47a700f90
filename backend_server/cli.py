"""The `splatween` command. What is slow to import is imported by the command that needs it."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..contract.errors import Cancelled, InputError, SplatweenError
from ..contract.export_request import ExportRequest
from ..contract.job_files import REQUESTS, read_job
from ..contract.options import options_of
from ..contract.request import Request
from ..contract.version import VERSION
from .failures import explained

_JOBS = {
    "scene": ("INPUT", "a picture, a video, several photos or a folder of them", "make a Gaussian-splat scene"),
    "morph": ("KEY", "two or more pictures or meshes", "make a morph with shape keys"),
    "export": ("RESULT", "a result's folder, a splat file, or a folder of numbered ones", "write files for an engine"),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}.", f"See `{self.prog} --help`.")


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        parsed = _parser().parse_args(arguments)
        return parsed.command(parsed) or 0
    except KeyboardInterrupt:
        return _failed(Cancelled())
    except Exception as error:
        return _failed(explained(error))


def _failed(error: SplatweenError) -> int:
    print(f"splatween: {error}", file=sys.stderr)
    return error.exit_status


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="splatween", description="Gaussian-splat scenes and morphs from pictures.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (placeholder, inputs, purpose) in _JOBS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("inputs", nargs="+", metavar=placeholder, help=inputs)
        command.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to write to")
        _add_options(command, REQUESTS[name])
        command.set_defaults(command=_run_job, kind=REQUESTS[name])
    command = commands.add_parser("run", help="run saved requests")
    command.add_argument("jobs", nargs="+", type=Path, metavar="JOB.json")
    command.set_defaults(command=_run_files)
    _add_models(commands.add_parser("models", help="list, describe and download the models"))
    commands.add_parser("presets", help="list the camera moves").set_defaults(command=_presets)
    command = commands.add_parser("doctor", help="check this installation, and compile its kernels")
    command.add_argument("--models", action="store_true", help="instead, run each installed model briefly")
    command.set_defaults(command=_doctor)
    commands.add_parser("serve", help="serve the add-on, which starts this itself").set_defaults(command=_serve)
    return parser


def _add_models(command: argparse.ArgumentParser) -> None:
    command.add_argument("names", nargs="*", metavar="NAME", help="as listed, or `directors` for all of those")
    action = command.add_mutually_exclusive_group()
    action.add_argument("--download", action="store_true", help="fetch them; without names, the small default ones")
    action.add_argument("--from", dest="path", type=Path, metavar="PATH", help="use your own folder or file")
    action.add_argument("--forget", action="store_true", help="stop using your own copy; no file is deleted")
    command.add_argument("--file", default="", metavar="NAME", help="the file to download, where that is in doubt")
    command.add_argument("--accept-terms", action="store_true", help="download without being asked about the terms")
    command.add_argument("--json", action="store_true", help="print progress and each model's state as JSON lines")
    command.set_defaults(command=_models)


def _add_options(command: argparse.ArgumentParser, kind: type[Request]) -> None:
    for each in options_of(kind):
        text = each.help.replace("%", "%%") + (f" (default: {each.default})" if each.default not in ("", 0) else "")
        if isinstance(each.default, bool):
            command.add_argument(each.flag, action=argparse.BooleanOptionalAction, default=each.default, help=text)
        else:
            placeholder = "|".join(each.choices + ("FILE",) * each.file) or ("N" if each.between else None)
            command.add_argument(
                each.flag, type=type(each.default), default=each.default, metavar=placeholder, help=text
            )


def _run_job(parsed: argparse.Namespace) -> None:
    values = {each.name: getattr(parsed, each.name) for each in options_of(parsed.kind)}
    request = parsed.kind(inputs=tuple(parsed.inputs), output=parsed.output, **values)
    if isinstance(request, ExportRequest):
        from .export_command import run_export

        return run_export(request)
    from .terminal import run_with_progress

    run_with_progress(request)


def _run_files(parsed: argparse.Namespace) -> int:
    """Every file is read before any runs. One job's failure does not stop the others."""
    requests, statuses = [read_job(path) for path in parsed.jobs], [0]
    from .terminal import run_with_progress

    for path, request in zip(parsed.jobs, requests, strict=True):
        try:
            run_with_progress(request)
        except SplatweenError as error:
            statuses.append(_failed(type(error)(f"{path}: {error.message}", error.remedy)))
    return max(statuses)


def _models(parsed: argparse.Namespace) -> None:
    from .model_command import manage_models

    manage_models(parsed)


def _presets(_: argparse.Namespace) -> None:
    from .listings import list_presets

    list_presets()


def _doctor(parsed: argparse.Namespace) -> int | None:
    from .doctor import examine, try_models

    return try_models() if parsed.models else examine()


def _serve(_: argparse.Namespace) -> None:
    from .service import serve

    serve()
