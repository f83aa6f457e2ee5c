"""The contact sheet: a dozen frames, each with the edges of the fitted body drawn over it."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sweep.bodies.mass import Floats
from sweep.studies.track.contours import Array
from sweep.studies.track.locate import Crops
from sweep.studies.track.refine import Alignment

COLUMNS, ROWS = 4, 3
HALF, RADIUS = 150, 115  # pixels: of a tile, and of the body in it
CAPTION = 26  # pixels


def contact_sheet(
    crops: Crops, fit: Alignment, times: Floats, tilts: Floats, kept: Array
) -> Image.Image:
    side, font = 2 * HALF + 1, ImageFont.load_default(16)
    sheet = Image.new("RGB", (COLUMNS * side, ROWS * (side + CAPTION)), "white")
    draw, frames = ImageDraw.Draw(sheet), np.flatnonzero(kept)
    for tile, place in enumerate(np.linspace(0, len(frames) - 1, COLUMNS * ROWS)):
        frame, left, top = (
            frames[int(place)],
            tile % COLUMNS * side,
            tile // COLUMNS * (side + CAPTION),
        )
        picture = crops.about(
            frame, fit.poses.centre[frame], RADIUS / fit.poses.radius[frame], HALF
        )
        sheet.paste(Image.fromarray(picture), (left, top))
        for at in fit.edges.at[frame, fit.edges.weight[frame] > 0] * RADIUS:
            x, y = left + HALF + at.real, top + HALF + at.imag
            draw.ellipse((x - 2, y - 2, x + 2, y + 2), "#00ff90", "black")
        draw.text(
            (left + 6, top + side + 3), f"{times[frame]:.3f} s, {tilts[frame]:.0f}°", "black", font
        )
    return sheet
