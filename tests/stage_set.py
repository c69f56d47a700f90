"""A tiny world whose every view is known: a red block on a tiled floor, before a blue wall."""

import cv2
import numpy as np
from PIL import Image

WIDTH, HEIGHT, FIELD_OF_VIEW = 192, 128, 60
FOCAL = WIDTH / 2 / np.tan(np.radians(FIELD_OF_VIEW) / 2)
BLOCK_DEPTH, WALL_DEPTH, EYE_HEIGHT = 3.0, 7.0, 1.0


def stage_view():
    """Colours in 0..1 and depth, from a level camera."""
    across, down = np.meshgrid(*((np.arange(side) + 0.5 - side / 2) / FOCAL for side in (WIDTH, HEIGHT)))
    depth = np.minimum(EYE_HEIGHT / np.maximum(down, 1e-6), WALL_DEPTH)
    ripple = 0.08 * np.sin(6 * across * depth) * np.sin(6 * np.where(depth < WALL_DEPTH, depth / 2, down * depth))
    colours = np.where((depth < WALL_DEPTH)[..., None], (0.35, 0.6, 0.3), (0.3, 0.4, 0.75)) + ripple[..., None]
    block = (abs(across * BLOCK_DEPTH) < 0.45) & (down * BLOCK_DEPTH > -0.4) & (depth > BLOCK_DEPTH)
    colours[block], depth[block] = (0.85, 0.15, 0.1), BLOCK_DEPTH
    return colours.astype(np.float32), depth.astype(np.float32)


def save_stage(folder):
    """The picture's path, and that of its depth in millimetres."""
    colours, depth = stage_view()
    Image.fromarray((colours * 255).round().astype(np.uint8)).save(folder / "stage.png")
    Image.fromarray((depth * 1000).round().astype(np.uint16)).save(folder / "depth.png")
    return folder / "stage.png", folder / "depth.png"


def save_cutouts(folder):
    """A spotted shape that leans one way, and then the other."""
    paths = []
    for name, angle in (("a", -12), ("b", 12)):
        picture = np.zeros((160, 160, 4), np.uint8)
        cv2.ellipse(picture, (80, 80), (30, 58), 0, 0, 360, (230, 140, 30, 255), -1)
        for place, colour in (((80, 45), (20, 60, 200)), ((70, 85), (20, 160, 40)), ((88, 112), (250, 250, 250))):
            cv2.circle(picture, place, 10, (*colour, 255), -1)
        Image.fromarray(picture).rotate(angle, Image.Resampling.BICUBIC).save(folder / f"{name}.png")
        paths.append(folder / f"{name}.png")
    return paths


def psnr(first, second):
    return -10 * np.log10(np.mean((np.asarray(first, float) - second) ** 2) + 1e-12)
