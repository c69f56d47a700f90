"""A jointed figure whose true motion is known, as pictures and as meshes; and a reader of what a morph wrote."""

import io
import json
import struct
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import trimesh
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from splatween.contract.morph_request import MorphRequest
from splatween.pipelines.job import Job
from splatween.pipelines.morph.pipeline import make_morph

SIZE = 256
SHOULDER, ARM = np.array([150, 105]), 75


def hand(degrees, shift=0):
    return SHOULDER + [shift, 0] + ARM * np.array([np.cos(np.radians(degrees)), -np.sin(np.radians(degrees))])


def drawing(degrees, shift=0, coat=(60, 110, 200)):
    """RGBA: a figure with one arm raised so far above level."""
    picture, fine = np.zeros((4 * SIZE, 4 * SIZE, 4), np.uint8), 4

    def stroke(start, end, width, colour):
        ends = [tuple(int(fine * value) for value in np.add(each, [shift, 0])) for each in (start, end)]
        cv2.line(picture, *ends, (*colour, 255), fine * width)

    stroke((112, 170), (100, 232), 18, (90, 60, 40))
    stroke((138, 170), (150, 232), 18, (40, 120, 60))
    stroke((125, 110), (125, 160), 56, coat)
    stroke(SHOULDER, hand(degrees), 16, (220, 140, 40))
    stroke(hand(degrees), hand(degrees), 22, (200, 40, 40))
    stroke((125, 58), (125, 60), 52, (240, 200, 160))
    for spot in ((115, 54), (135, 54), (125, 115), (125, 135), (125, 155)):
        stroke(spot, spot, 7, (20, 20, 20))
    return Image.fromarray(picture).resize((SIZE, SIZE), Image.Resampling.BOX)


def with_ball(picture, place):
    drawn, (x, y) = ImageDraw.Draw(picture), place
    drawn.circle(place, 22, (230, 60, 160, 255))
    drawn.regular_polygon((x - 3, y - 4, 10), 3, fill=(250, 240, 80, 255))
    return picture


def face(joy):
    """Its brows rise and its mouth opens."""
    picture = Image.new("RGBA", (SIZE, SIZE))
    drawn = ImageDraw.Draw(picture)
    drawn.ellipse((45, 18, 211, 218), (70, 45, 30, 255))
    drawn.ellipse((55, 42, 201, 232), (235, 190, 160, 255))
    drawn.ellipse((119, 145, 137, 155), (205, 150, 125, 255))
    drawn.chord((104 - 8 * joy, 172 - 10 * joy, 152 + 8 * joy, 190 + 8 * joy), 0, 180, (170, 50, 60, 255))
    for x in (100, 156):
        drawn.ellipse((x - 14, 110, x + 14, 126), (255, 255, 255, 255))
        drawn.circle((x, 118), 5, (40, 70, 110, 255))
        drawn.line((x - 15, 100 - 9 * joy, x + 15, 100 - 9 * joy), (70, 45, 30, 255), 5)
    return picture


def saved(folder, *keys, suffix=None):
    paths = []
    for number, key in enumerate(keys):
        picture = isinstance(key, Image.Image)
        paths.append(Path(folder, f"key{number + 1}{suffix or ('.png' if picture else '.glb')}"))
        key.save(paths[-1]) if picture else key.export(paths[-1])
    return paths


def bent(points, degrees):
    """The worm's front half, turned about z through a soft joint."""
    share = np.clip((points[:, 0] + 0.1) / 0.5, 0, 1)
    turns = Rotation.from_rotvec(np.outer(np.radians(degrees) * share**2 * (3 - 2 * share), [0, 0, 1]))
    return turns.apply(points - [0.15, 0, 0]) + np.array([0.15, 0, 0])


def worm(degrees=0, subdivisions=4):
    """Long in x, with a head, a fin on its back and stripes, so that no two of its places are alike."""
    ball = trimesh.creation.icosphere(subdivisions)
    x, y, z = ball.vertices.T
    girth = 0.13 + 0.13 * np.exp(-(((x - 0.8) / 0.2) ** 2))
    fin = 1 + 1.8 * np.exp(-(((x + 0.5) / 0.2) ** 2) - (z / 0.5) ** 2) * (y > 0)
    colours = np.c_[0.5 + 0.4 * np.sin(9 * x), 0.5 + 0.4 * y, 0.5 + 0.4 * z]
    points = bent(np.c_[x, y * girth * fin, z * girth], degrees)
    return trimesh.Trimesh(points, ball.faces, vertex_colors=(255 * colours).astype(np.uint8), process=False)


@dataclass
class Result:
    """morph.glb, read without the product's help."""

    tree: dict
    data: bytes
    job: Job

    def array(self, index):
        accessor = self.tree["accessors"][index]
        view = self.tree["bufferViews"][accessor["bufferView"]]
        kind = {5126: "<f4", 5125: "<u4"}[accessor["componentType"]]
        return np.frombuffer(self.view(view), kind).reshape(accessor["count"], -1)

    def view(self, view):
        return self.data[view["byteOffset"] :][: view["byteLength"]]

    @property
    def primitives(self):
        return self.tree["meshes"][0]["primitives"]

    @property
    def faces(self):
        starts = np.cumsum([0, *(len(self.array(each["attributes"]["POSITION"])) for each in self.primitives)])
        own = [self.array(each["indices"]).reshape(-1, 3).astype(int) for each in self.primitives]
        return np.concatenate([faces + start for faces, start in zip(own, starts, strict=False)])

    @property
    def keyframes(self):
        sampler = self.tree["animations"][0]["samplers"][0]
        times = self.array(sampler["input"])[:, 0]
        return times, self.array(sampler["output"]).reshape(len(times), -1)

    def at(self, seconds):
        times, weights = self.keyframes
        mix = [np.interp(seconds, times, curve) for curve in weights.T]
        return np.concatenate(
            [
                self.array(each["attributes"]["POSITION"])
                + np.tensordot(mix, [self.array(target["POSITION"]) for target in each["targets"]], 1)
                for each in self.primitives
            ]
        )

    def pixels(self, seconds, size=(SIZE, SIZE)):
        """Through the file's camera."""
        node = next(each for each in self.tree["nodes"] if "camera" in each)
        lens = self.tree["cameras"][node["camera"]]["orthographic"]
        seen = (self.at(seconds) - node["translation"])[:, :2] / [lens["xmag"], -lens["ymag"]]
        return (seen + 1) / 2 * size

    def iou(self, seconds, picture):
        drawn = np.zeros((4 * picture.height, 4 * picture.width), np.uint8)
        for corners in (4 * self.pixels(seconds, picture.size) - 0.5).round().astype(np.int32)[self.faces]:
            cv2.fillConvexPoly(drawn, corners, 255)
        own = cv2.resize(drawn, picture.size, interpolation=cv2.INTER_AREA) > 160
        true = np.asarray(picture)[..., 3] > 127
        return (own & true).sum() / (own | true).sum()

    def followed(self, pixel, seconds):
        """Where what the first picture shows at a pixel has gone."""
        return self.blended(self.pixels(seconds), pixel)

    def blended(self, values, pixel):
        """Per-vertex values, at what the first picture shows at a pixel."""
        corners = np.pad(self.pixels(0), [(0, 0), (0, 1)])[self.faces]
        within = trimesh.triangles.points_to_barycentric(corners, np.tile([*pixel, 0], (len(corners), 1)))
        depths = np.where((within > -1e-6).all(1), (within * self.at(0)[self.faces, 2]).sum(1), -np.inf)
        return within[depths.argmax()] @ values[self.faces[depths.argmax()]]

    def texture(self, material):
        index = self.tree["materials"][material]["pbrMetallicRoughness"]["baseColorTexture"]["index"]
        image = self.tree["images"][self.tree["textures"][index]["source"]]
        return Image.open(io.BytesIO(self.view(self.tree["bufferViews"][image["bufferView"]])))


def read_result(path, job=None):
    raw = Path(path).read_bytes()
    (length,) = struct.unpack_from("<I", raw, 12)
    return Result(json.loads(raw[20 : 20 + length]), raw[28 + length :], job)


def morphed(paths, **options):
    folder, job = Path(paths[0]).parent, Job()
    request = MorphRequest(inputs=tuple(map(str, paths)), output=str(folder), **{"quality": "draft"} | options)
    make_morph(request, job).write(folder)
    return read_result(folder / "morph.glb", job)
