"""Which directors film a camera move, and what they are told."""

from dataclasses import dataclass, replace

from ...contract.errors import InputError
from ...contract.options import suggestion
from ...presets.camera_moves import MOTIONS, CameraMove, camera_moves, joined
from ...presets.directors import TIME, Director, directors, own_directors
from ...presets.models import model_named
from ..models import hub

FULL_ORBIT = "orbit-360"
INSTEAD = "The instant engine needs no card, and a video from any generator can be the input."
_STILL = "still"
_FOR_OWN_MOVES = "The instant engine follows your own moves, and `splatween director` trains a director for one."


@dataclass(frozen=True)
class Cast:
    moves: tuple[Director, ...]  # the camera's; two are fused
    animated: bool = False
    full_orbit: bool = False
    mirrored: bool = False  # their mirror images film the picture in a mirror
    time: str = TIME  # the T-Director

    @property
    def camera_adapters(self) -> tuple[str, ...]:
        return tuple((each.mirrored if self.mirrored else each).name for each in self.moves)

    @property
    def adapters(self) -> tuple[str, ...]:
        return (*self.camera_adapters, *[self.time] * self.animated)

    @property
    def models(self) -> tuple[str, ...]:
        return ("cogvideox", *self.adapters, *[FULL_ORBIT] * self.full_orbit)

    @property
    def move(self) -> CameraMove:
        """Roughly what the video will show. The true angles vary, so this only starts the search for the cameras."""
        if self.full_orbit:
            return CameraMove(FULL_ORBIT, orbit_right=360, easing="linear")
        return move_of(*self.moves)

    def prompt(self, words: str) -> str:
        moves = [each.mirrored if self.mirrored else each for each in self.moves]
        camera = (
            "circles all the way around the subject" if self.full_orbit else " and ".join(each.phrase for each in moves)
        )
        return prompt_for(words, camera or directors()[TIME].phrase, self.animated)


def cast_for(camera: str, animated: bool) -> Cast:
    names = [part.strip() for part in (("orbit-left" if camera == "auto" else camera).split("+"))]
    cast = {name: each for name, each in directors().items() if name != TIME} | own_directors()
    known = [*cast, FULL_ORBIT, _STILL]
    for name in set(names) - set(known):
        remedy = _FOR_OWN_MOVES if name in camera_moves() else suggestion(name, known)
        raise InputError(f"There is no director for the move {name!r}.", remedy)
    if FULL_ORBIT in names:
        if animated or len(names) > 1:
            raise InputError(f"{FULL_ORBIT} is a model of its own, and joins no other director.", "Use it alone.")
        return Cast((), full_orbit=True)
    named = [cast[name] for name in names if name != _STILL]
    moves, times = (
        tuple(each for each in named if not each.move.is_still),
        [each for each in named if each.move.is_still],
    )
    kinds = [kind for each in moves for kind in (*MOTIONS, "path") if getattr(each.move, kind)]
    if len(moves) > 2 or len(times) > 1 or len(set(kinds)) < len(kinds):
        raise InputError(f"The directors cannot fuse {camera}.", "Join at most two moves, of different kinds.")
    if times and not animated:
        raise InputError(f"{times[0].move.name} is a T-Director, which moves the subject.", "Turn Animate on.")
    if not moves and not animated:
        raise InputError("A still camera on a still scene gives nothing to film.", "Choose a move, or Animate.")
    straight = Cast(moves, animated, time=times[0].name if times else TIME)
    if any(each.trained_for for each in named):  # a mirror would turn its motion round too
        return straight
    mirrored = replace(straight, mirrored=True)
    return mirrored if _installed(mirrored) and not _installed(straight) else straight


def move_of(*moves: Director) -> CameraMove:
    parts = [each.move for each in moves] or [CameraMove(_STILL, easing="linear")]
    return joined("+".join(each.name for each in parts), parts)


def prompt_for(words: str, camera: str, animated: bool = False) -> str:
    """The camera comes first, since a long prompt is cut at its end."""
    scene = "The subject moves naturally." if animated else "Everything in the scene stays perfectly still."
    return (
        f"The camera {camera}, smoothly, in one continuous shot. {scene} {words.strip() or 'A sharp, detailed view.'}"
    )


def _installed(cast: Cast) -> bool:
    return all(hub.cached(model_named(name)) for name in cast.camera_adapters)
