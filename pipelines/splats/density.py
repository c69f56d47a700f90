"""Prunes splats that add nothing, and splits those under most strain, to a budget."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from ...contract.arrays import Floats, Ints, Mask
from .adam import GREATEST_WEIGHT, SIGHTINGS, TOTAL_STRAIN
from .ordering import spatial_order
from .room import Room
from .table import CENTRE, LOG_SCALE, LOGIT, PLAIN_FIELDS, ROTATION

FAINT = 0.03  # opacity
SLIGHT = 0.25  # pixels' worth that a splat must add to at least one view
MOST_SPLIT = 0.6  # of the splats that were seen, at a time
HALVED_MOMENTS = np.tile(np.array([0, 0.5], np.float32), PLAIN_FIELDS)  # a half starts at rest
_SPLIT_OFFSET, _SPLIT_LONG, _SPLIT_SHORT = 0.6, 0.62, 0.9  # in units of the parent's axes


class Survey(NamedTuple):
    """All that the host needs to know of the splats."""

    shapes: Floats  # (n, HARMONICS): the fields before the harmonics
    uses: Floats  # (n, USES), since the last renewal


class Renewal(NamedTuple):
    """The splats to go on with."""

    sources: Ints  # (n,), the present splat whose harmonics and moments each takes over
    shapes: Floats  # (n, HARMONICS)
    halved: Mask  # (n,), those that are half of a split splat

    @staticmethod
    def keeping(survey: Survey, kept: Ints) -> "Renewal":
        return Renewal(kept, survey.shapes[kept], np.zeros(len(kept), bool))


def renewed(survey: Survey, kept: Ints, count: int) -> Renewal:
    """Those `kept`, split towards `count` splats, with neighbours in space next to each other."""
    rows, uses = survey
    if len(kept) > count:
        kept = kept[np.argsort(-uses[kept, GREATEST_WEIGHT], kind="stable")[:count]]
    need = uses[kept, TOTAL_STRAIN] / np.sqrt(np.maximum(uses[kept, SIGHTINGS], 1))
    parents = kept[np.argsort(-need, kind="stable")[: min(count - len(kept), int(MOST_SPLIT * np.count_nonzero(need)))]]
    sides = np.zeros(len(rows), np.float32)
    sides[parents] = 1
    chosen, sides = np.concatenate([kept, parents]), np.concatenate([sides[kept], -sides[parents]])
    order = spatial_order(rows[chosen, CENTRE:LOG_SCALE])
    chosen, sides = chosen[order], sides[order]
    shapes, halved = rows[chosen], sides != 0
    if halved.any():
        shapes[halved] = _halves(shapes[halved], sides[halved])
    return Renewal(chosen, shapes, halved)


def useful(survey: Survey, room: Room) -> Ints:
    """Every view must have had a turn since the last renewal."""
    rows, uses = survey
    seen = (rows[:, LOGIT] > logit(FAINT)) & (uses[:, GREATEST_WEIGHT] > SLIGHT)
    return np.flatnonzero(seen & ~room.holds(rows[:, CENTRE:LOG_SCALE]))


def _halves(rows: Floats, sides: Floats) -> Floats:
    """The half of each splat on one side (1 or -1) along its longest axis."""
    log_scales = rows[:, LOG_SCALE:ROTATION]
    longest = np.eye(3, dtype=np.float32)[log_scales.argmax(1)]
    axes = Rotation.from_quat(rows[:, ROTATION:LOGIT], scalar_first=True).apply(longest * np.exp(log_scales))
    rows[:, CENTRE:LOG_SCALE] += _SPLIT_OFFSET * sides[:, None] * axes
    log_scales += np.log(np.where(longest, _SPLIT_LONG, _SPLIT_SHORT))
    rows[:, LOGIT] = logit(0.85 * expit(rows[:, LOGIT]))
    return rows
