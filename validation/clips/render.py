"""Simulated phone clips of a round body. It shares no drawing code with the tracker.

The body is sphere-traced through a pinhole camera, in the part of the picture that it covers.
Each row has its own time, as with a rolling shutter, and each frame is a mean over its exposure.
"""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial.transform import Rotation, Slerp

CELLS = 300  # of the distance field, for each bounding radius
EXTENT = 1.3  # of that field, in bounding radii
SKIN = np.float32([0.62, 0.36, 0.26])


@dataclass(frozen=True)
class Shot:
    """How a motion is filmed. Angles are in degrees, and times in seconds."""

    seed: int = 0  # of the colours, the table, the wall and the light
    size: tuple[int, int] = (640, 360)
    radius: float = 55  # pixels, of the body's bounding sphere
    focal: float = 700  # pixels
    elevation: float = 18
    roll: float = 0
    fps: float = 240
    saved_fps: float | None = None  # for slow motion
    exposure: float = 1 / 1000
    readout: float = 0.003  # from the sensor's first row to its last
    samples: int = 3  # in each exposure
    paint: str = "stripes"  # plain, stripes, sectors or wood
    gloss: float = 0.3
    defocus: float = 0.6  # pixels
    noise: float = 2  # grey levels
    hand: tuple[float, float] | None = None  # when it passes in front of the top
    dropped: float = 0  # the share of frames that are missing
    codec: str = "libx264"
    turns: int = 0  # quarter turns in the rotation tag
    enlarge: int = 1  # the picture is scaled up by this before it is encoded


class Solid:
    """A body as a signed distance field in (r, z), in units of its bounding radius."""

    def __init__(self, section):
        self.reach = max(np.hypot(*loop.T).max() for loop in section)
        half = round(EXTENT * CELLS)
        inside = np.zeros((2 * half + 1, 2 * half + 1), np.uint8)
        for side in (1, -1):
            loops = [(loop * [side, 1] / self.reach * CELLS + half) * 16 for loop in section]
            cv2.fillPoly(inside, [np.int32(np.rint(loop)) for loop in loops], 1, shift=4)
        edt = ndimage.distance_transform_edt
        field = ndimage.gaussian_filter(edt(1 - inside) - edt(inside) + 0.5, 1.5)
        self.field = np.float32(field / CELLS)
        self.slopes = np.float32(np.dstack(np.gradient(ndimage.gaussian_filter(field, 1.5))))

    def distance(self, r, z):
        return self._read(self.field, r, z)

    def normal(self, r, z):
        """Its parts along z and along r."""
        return self._read(self.slopes, r, z).T

    def _read(self, table, r, z):
        x, y = (np.float32((each + EXTENT) * CELLS).reshape(1, -1) for each in (r, z))
        parts = [
            cv2.remap(table, x[:, at : at + 32000], y[:, at : at + 32000], 1, None, 1)[0]
            for at in range(0, x.size, 32000)
        ]
        return np.concatenate(parts) if parts else table[0, :0]

    def trace(self, along, nearest, height, rise):
        """Which rays hit, and how far beyond their closest approach to the centre.

        A ray has the squared distance `nearest` and the z `height` there, and z grows by `rise`.
        """
        active, hit = np.flatnonzero(nearest < 1), np.zeros(len(along), bool)
        for _ in range(28):
            s = along[active]
            z, squared = height[active] + s * rise[active], nearest[active] + s * s
            gap = self.distance(np.sqrt(np.maximum(squared - z * z, 0)), z)
            along[active] = s + np.maximum(gap, 0.012) * (gap > 0.002)
            hit[active[gap <= 0.002]] = True
            active = active[(gap > 0.002) & (squared < 1.05)]
        return hit


class Studio:
    """A camera, a table, a wall and a light. Lengths are in the body's bounding radii."""

    def __init__(self, solid, shot, target):
        self.solid, self.shot, self.rng = solid, shot, np.random.default_rng(shot.seed)
        rng, up, roll = self.rng, np.radians(shot.elevation), np.radians(shot.roll)
        forward = np.array([0, np.cos(up), -np.sin(up)])
        self.eye = target - forward * shot.focal / shot.radius
        axes = np.array([[1, 0, 0], np.cross(forward, [1, 0, 0]), forward])
        aside = rng.uniform(-0.08, 0.08, 2) * shot.size[::-1] / shot.focal
        self.axes = Rotation.from_rotvec([*aside, roll]).as_matrix() @ axes
        x, y = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in shot.size))
        rays = np.dstack([x, y, np.full_like(x, shot.focal)]) @ self.axes
        self.rays = np.float32(rays / np.linalg.norm(rays, axis=2, keepdims=True))
        self.floor = self.eye + self.rays * (self.eye[2] / np.maximum(-self.rays[..., 2:], 1e-3))
        light = np.array([rng.uniform(-1, 1), rng.uniform(-1, 0.1), rng.uniform(0.7, 1.5)])
        self.light, self.ambient = np.float32(light / np.linalg.norm(light)), rng.uniform(0.25, 0.5)
        self.backdrop = self._backdrop(target)
        self.colours = np.float32(rng.uniform(0.1, 0.95, (2, 3)) ** 2.2)
        self.bands = np.sort(rng.uniform(-0.5, 0.4, 4))

    def _backdrop(self, target):
        rng, (x, y) = self.rng, (self.floor - target)[..., :2].transpose(2, 0, 1)
        turn, stretch = rng.uniform(0, np.pi), rng.choice([1, 12])
        u, v = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
        grain = ndimage.gaussian_filter(rng.normal(size=(256, 256)), 1.2, mode="wrap")
        grain = ndimage.map_coordinates(grain, [14 * u / stretch, 14 * v], order=1, mode="wrap")
        tint = (
            [0.45, 0.27, 0.12]
            if stretch > 1
            else rng.uniform(0.85, 1.15, 3) * rng.uniform(0.1, 0.6)
        )
        table = (1 + rng.uniform(0.2, 0.7) * grain[..., None]) * tint
        wall = np.full_like(table, 0.5)
        for _ in range(40):
            corner = rng.uniform(0, 1, 2) * self.shot.size
            far = corner + rng.uniform(0.3, 2.5, 2) * self.shot.radius
            cv2.rectangle(wall, np.int32(corner), np.int32(far), rng.uniform(0.1, 0.9, 3) ** 2, -1)
        wall = cv2.GaussianBlur(wall, (0, 0), 1.5)
        return np.float32(np.where(y[..., None] < rng.uniform(4, 12), table, wall))

    def pixel(self, point):
        seen = self.axes @ (point - self.eye)
        middle = (np.array(self.shot.size) - 1) / 2
        return middle + self.shot.focal * seen[:2] / seen[2], self.shot.focal / seen[2]

    def window(self, centre, radii):
        at, radius = self.pixel(centre)
        low, high = (np.int32(np.clip(at + s * radii * radius, 0, self.shot.size)) for s in (-1, 1))
        return slice(low[1], high[1]), slice(low[0], high[0])

    def shade_table(self, picture, centre, axis):
        window = self.window(centre, 2.6)
        points = np.float32(self.floor[window][::3, ::3] - centre)
        if points.size:
            light = np.ones(points.shape[:2], "f4")
            for far in (0.1, 0.3, 0.6, 0.9, 1.3, 1.8):
                p = points + far * self.light
                z, squared = p @ axis, (p * p).sum(2)
                gap = self.solid.distance(np.sqrt(np.maximum(squared - z * z, 0)), z)
                gap = np.maximum(gap.reshape(z.shape), np.sqrt(squared) - 1)
                light = np.minimum(light, np.clip(0.5 + gap / (0.4 * far), 0, 1))
            light = cv2.resize(light, picture[window].shape[1::-1])
            picture[window] *= (self.ambient + (1 - self.ambient) * light)[..., None]

    def draw_body(self, behind, rays, centres, rotations):
        """One instant. `centres` and `rotations` are the body's at the time of each row."""
        local = (rays @ rotations).reshape(-1, 3)
        eye = np.repeat(np.einsum("ri,rij->rj", self.eye - centres, rotations), rays.shape[1], 0)
        closest = np.float32(eye - local * np.einsum("ij,ij->i", eye, local)[:, None])
        nearest = np.einsum("ij,ij->i", closest, closest)
        along = -np.sqrt(np.maximum(1.02 - nearest, 0))
        hit = self.solid.trace(along, nearest, closest[:, 2], local[:, 2])
        x, y, z = (closest[hit] + along[hit, None] * local[hit]).T
        r = np.hypot(x, y) + 1e-6
        up, out = self.solid.normal(r, z)
        normal = np.c_[out * x / r, out * y / r, up] / (np.hypot(up, out)[:, None] + 1e-6)
        light = self.light @ rotations[len(rotations) // 2]
        halfway = light - local[hit].mean(0) if hit.any() else light
        shine = np.maximum(normal @ halfway / np.linalg.norm(halfway), 0.5) ** 50
        lit = self.ambient + (1 - self.ambient) * np.maximum(normal @ light, 0)
        picture = behind.copy()
        colour = self._paint(x, y, z) * lit[:, None] + self.shot.gloss * shine[:, None]
        picture.reshape(-1, 3)[hit] = colour
        return picture

    def _paint(self, x, y, z):
        if self.shot.paint == "wood":
            return np.outer(1 + 0.12 * np.sin(25 * x + 4 * z), [0.62, 0.42, 0.22])
        second = np.searchsorted(self.bands, z) % 2 * (self.shot.paint != "plain")
        return self.colours[second ^ ((x * y > 0) & (self.shot.paint == "sectors"))]

    def draw_hand(self, picture, centre, progress):
        """Fingers that come down over the top and go back. Gives whether they are near it."""
        at, radius = self.pixel(centre)
        mask = np.zeros(picture.shape[:2], np.uint8)
        lift = 5 * (2 * progress - 1) ** 4 - 1
        for finger in range(4):
            tip = at + radius * np.array([0.62 * finger - 0.9, -lift - 0.2 * abs(finger - 1.5)])
            root = tip + radius * np.array([3, -12])
            cv2.line(mask, np.int32(tip), np.int32(root), 255 - 20 * finger, round(0.7 * radius))
        picture[mask > 0] = np.outer(mask[mask > 0] / 255, SKIN)
        return mask[self.window(centre, 1)].any()


def film(path: Path, section, motion: pd.DataFrame, shot: Shot) -> pd.DataFrame:
    """Write a clip of a trajectory. Gives each frame's `t`, `tilt_deg` and `in_view`."""
    solid, clock = Solid(section), motion["t"].to_numpy()
    places = motion[["x", "y", "z"]].to_numpy() / solid.reach
    attitude = Slerp(clock, Rotation.from_quat(motion[["qx", "qy", "qz", "qw"]].to_numpy()))
    studio = Studio(solid, shot, (places.min(0) + places.max(0)) / 2)
    width, height = shot.size

    def pose(times):
        times = np.clip(times, clock[0], clock[-1])
        centres = np.transpose([np.interp(times, clock, each) for each in places.T])
        return np.float32(centres), np.float32(attitude(times).as_matrix())

    numbers = np.arange(int((clock[-1] - clock[0]) * shot.fps))
    numbers = numbers[(studio.rng.random(len(numbers)) >= shot.dropped) | (numbers == 0)]
    noise = np.float32(studio.rng.normal(0, shot.noise, (height + 64, width + 64, 3)))
    truth = []
    with av.open(str(path), "w") as file:
        stream = _stream(file, shot)
        for number in numbers:
            t = clock[0] + number / shot.fps
            [centre], [rotation] = pose([t])
            picture, (at, radius) = studio.backdrop.copy(), studio.pixel(centre)
            studio.shade_table(picture, centre, rotation[:, 2])
            window = studio.window(centre, 1.1)
            if (behind := picture[window]).size:
                rows = t + (np.arange(height)[window[0]] - at[1]) / height * shot.readout
                total = 0
                for part in (np.arange(shot.samples) + 0.5) / shot.samples - 0.5:
                    jitter = [part, (2 * part + 0.5) % 1 - 0.5, 0] @ studio.axes / shot.focal
                    rays = studio.rays[window] + np.float32(jitter)
                    rays /= np.sqrt(np.einsum("ijk,ijk->ij", rays, rays))[..., None]
                    total += studio.draw_body(behind, rays, *pose(rows + part * shot.exposure))
                picture[window] = total / shot.samples
            in_view = (at > radius).all() and (at + radius < shot.size).all()
            if shot.hand and shot.hand[0] <= t - clock[0] <= shot.hand[1]:
                progress = (t - clock[0] - shot.hand[0]) / np.ptp(shot.hand)
                in_view &= not studio.draw_hand(picture, centre, progress)
            down, across = studio.rng.integers(64, size=2)
            picture = cv2.sqrt(cv2.max(cv2.GaussianBlur(picture, (0, 0), shot.defocus), 0.0))
            picture = cv2.addWeighted(
                picture, 255, noise[down:, across:][:height, :width], 1, 0, dtype=cv2.CV_8U
            )
            picture = cv2.resize(picture, None, fx=shot.enlarge, fy=shot.enlarge)
            frame = av.VideoFrame.from_ndarray(np.rot90(picture, -shot.turns).copy(), "rgb24")
            frame.pts = int(number)
            file.mux(stream.encode(frame))
            truth.append((t - clock[0], np.degrees(np.arccos(rotation[2, 2].clip(-1, 1))), in_view))
        file.mux(stream.encode())
    return pd.DataFrame(truth, columns=["t", "tilt_deg", "in_view"])


def _stream(file, shot):
    options = {"crf": "21", "preset": "superfast"}
    if shot.codec != "libx264":
        options["x265-params"] = "log-level=none:pools=none"
    stream = file.add_stream(shot.codec, Fraction(shot.saved_fps or shot.fps), options)
    size = [shot.enlarge * each for each in shot.size]
    codec = stream.codec_context
    codec.width, codec.height = size[::-1] if shot.turns % 2 else size
    codec.pix_fmt, codec.thread_count = "yuv420p", 1
    if shot.turns:
        stream.set_display_rotation(90 * shot.turns)
    return stream
