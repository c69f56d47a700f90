"""Prunes splats that add nothing, and splits those under most strain, to a budget."""

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from ...contract.arrays import Floats, Ints
from .adam import GREATEST_WEIGHT, SIGHTINGS, TOTAL_STRAIN
from .back_end import Population
from .room import Room
from .table import CENTRE, LOG_SCALE, LOGIT, PLAIN_FIELDS, ROTATION

FAINT = 0.03  # opacity
SLIGHT = 0.25  # pixels' worth that a splat must add to at least one view
MOST_SPLIT = 0.6  # of the splats that were seen, at a time
_SPLIT_OFFSET, _SPLIT_LONG, _SPLIT_SHORT = 0.6, 0.62, 0.9  # in units of the parent's axes


def renewed(population: Population, kept: Ints, count: int, fields: int) -> Population:
    """Those `kept`, split towards `count` splats, with neighbours in space next to each other and `fields` fields."""
    rows, moments, uses = population
    if len(kept) > count:
        kept = kept[np.argsort(-uses[kept, GREATEST_WEIGHT], kind="stable")[:count]]
    need = uses[kept, TOTAL_STRAIN] / np.sqrt(np.maximum(uses[kept, SIGHTINGS], 1))
    parents = kept[np.argsort(-need, kind="stable")[: min(count - len(kept), int(MOST_SPLIT * np.count_nonzero(need)))]]
    sides = np.zeros(len(rows), np.float32)
    sides[parents] = 1
    chosen, sides = np.concatenate([kept, parents]), np.concatenate([sides[kept], -sides[parents]])
    order = spatial_order(rows[chosen, CENTRE:LOG_SCALE])
    chosen, sides = chosen[order], sides[order]
    result = Population.fresh(np.zeros((len(chosen), fields), np.float32))
    result.rows[:, : rows.shape[1]], result.moments[:] = rows[chosen], moments[chosen]
    halves = np.flatnonzero(sides)
    if len(halves):
        result.rows[halves] = _halves(result.rows[halves], sides[halves])
        result.moments[halves] *= np.tile(np.array([0, 0.5], np.float32), PLAIN_FIELDS)
    return result


def useful(population: Population, room: Room) -> Ints:
    """Every view must have had a turn since the population was set."""
    rows, _, uses = population
    seen = (rows[:, LOGIT] > logit(FAINT)) & (uses[:, GREATEST_WEIGHT] > SLIGHT)
    return np.flatnonzero(seen & ~room.holds(rows[:, CENTRE:LOG_SCALE]))


def spatial_order(centres: Floats) -> Ints:
    """Along a Z-order curve, so that a view sees whole chunks or none of them. Far space is squeezed to fit."""
    if not len(centres):
        return np.empty(0, np.int64)
    sample = centres[:: len(centres) // 1000 + 1]
    offsets = centres - np.median(sample, 0)
    reach = abs(offsets).max(1, keepdims=True)
    cells = (511.5 + 511 * offsets / (reach + np.median(reach[:: len(centres) // 1000 + 1]) + 1e-20)).astype(np.int64)
    spread = sum((np.arange(1024) >> bit & 1) << 3 * bit for bit in range(10))
    return np.argsort(np.take(spread, cells) @ (1, 2, 4) * len(centres) + np.arange(len(centres)))


def _halves(rows: Floats, sides: Floats) -> Floats:
    """The half of each splat on one side (1 or -1) along its longest axis."""
    log_scales = rows[:, LOG_SCALE:ROTATION]
    longest = np.eye(3, dtype=np.float32)[log_scales.argmax(1)]
    axes = Rotation.from_quat(rows[:, ROTATION:LOGIT], scalar_first=True).apply(longest * np.exp(log_scales))
    rows[:, CENTRE:LOG_SCALE] += _SPLIT_OFFSET * sides[:, None] * axes
    log_scales += np.log(np.where(longest, _SPLIT_LONG, _SPLIT_SHORT))
    rows[:, LOGIT] = logit(0.85 * expit(rows[:, LOGIT]))
    return rows
