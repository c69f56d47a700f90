"""gsplat's own Python, with its torch reference functions in place of the compiled ones."""

import inspect
from types import SimpleNamespace

import torch
from gsplat import rendering
from gsplat.cuda import _torch_impl as plain
from gsplat.cuda import _wrapper


def _project(means, quats, scales, viewmats, Ks, width, height, eps2d, near_plane, packed, **_):
    assert not packed
    covariances, _ = plain._quat_scale_to_covar_preci(quats, scales, compute_preci=False)
    radii, places, depths, conics, _ = plain._fully_fused_projection(
        means, covariances, viewmats, Ks, width, height, eps2d, near_plane
    )
    unwritten = torch.where((radii > 0).all(-1, keepdim=True), conics, torch.nan)  # as the kernel leaves them
    return radii, places.contiguous(), depths, unwritten, None


def _list(means2d, radii, depths, tile_size, tile_width, tile_height, **_):
    return plain._isect_tiles(means2d, radii, depths, tile_size, tile_width, tile_height)


def _blend(places, conics, colours, opacities, _, __, width, height, side, starts, listed, absgrad):
    """gsplat's reference for this needs a compiled kernel, so this follows that kernel's rules."""
    (_, rows, columns), bounds, tiles = starts.shape, [*starts.ravel().tolist(), len(listed)], []
    sizes = torch.zeros(places.shape)

    def note(pulls, own):
        sizes[0].index_add_(0, own, pulls.abs().sum(1))
        places.absgrad = sizes if absgrad else None

    for tile in range(rows * columns):
        own = listed[bounds[tile] : bounds[tile + 1]].long()
        corner = torch.tensor([tile % columns, tile // columns]) * side
        pixels = torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1) + corner + 0.5
        offsets = places[0, own, None] - pixels
        offsets.register_hook(lambda pulls, own=own: note(pulls, own))
        (dx, dy), (a, b, c) = offsets.unbind(2), conics[0, own, None].unbind(2)
        alpha = (opacities[0, own, None] * torch.exp(-(a * dx * dx + c * dy * dy) / 2 - b * dx * dy)).clamp(max=0.999)
        alpha = alpha * (alpha >= 1 / 255)
        alpha = alpha * ((1 - alpha).cumprod(0) > 1e-4)
        light = torch.cat([torch.ones(1, side * side), 1 - alpha]).cumprod(0)
        tiles.append(torch.cat([(light[:-1] * alpha).T @ colours[0, own], 1 - light[-1:].T], 1))
    picture = torch.stack(tiles).view(rows, columns, side, side, -1).transpose(1, 2).flatten(0, 1).flatten(1, 2)
    return picture[None, :height, :width, :-1], picture[None, :height, :width, -1:]


def use_references(monkeypatch):
    def called_as(original, reference):
        return lambda *given, **named: reference(**inspect.signature(original).bind(*given, **named).arguments)

    monkeypatch.setattr(rendering, "fully_fused_projection", called_as(rendering.fully_fused_projection, _project))
    monkeypatch.setattr(rendering, "isect_tiles", called_as(rendering.isect_tiles, _list))
    monkeypatch.setattr(rendering, "isect_offset_encode", plain._isect_offset_encode)
    monkeypatch.setattr(_wrapper, "_RasterizeToPixels", SimpleNamespace(apply=_blend))
    harmonics = SimpleNamespace(apply=lambda degree, rays, terms, _: plain._spherical_harmonics(degree, rays, terms))
    monkeypatch.setattr(_wrapper, "_SphericalHarmonics", harmonics)
