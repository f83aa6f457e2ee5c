"""The tracker's errors on simulated clips: python -m validation.clips

Each clip has its own body, launch, light, table and camera. With --wrong, each is tracked as
another body, and has to be refused. With --by-hand, each is of a tippe top that is dropped with a
wobble, as in `validation.fits`.
"""

import argparse
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd

from sweep import InputError, track
from validation.clips.cases import LAUNCHES, MADE_UP, case

MAX_RMS, MIN_SHARE = 3, 0.9
MISTAKEN_FOR = {  # the most alike of the other bodies
    "tippe": "egg",
    "cone-top": "onion-top",
    "egg": "hen-egg",
    "peg-top": "cone-top",
    "hen-egg": "egg",
    "onion-top": "peg-top",
}
LAGS = (1 / 120, 0.025, 0.05, 0.1, 0.2)  # seconds


def compared(found, truth):
    """The truth of every frame, with the tracker's error and its stated error where it has them."""
    table = found.table.rename(columns={"tilt_deg": "found", "tilt_deg_error": "stated"})
    rows = pd.merge_asof(truth, table, on="t", direction="nearest", tolerance=1e-3)
    if found.symmetric:
        rows["tilt_deg"] = np.minimum(rows["tilt_deg"], 180 - rows["tilt_deg"])
    rows["error"] = rows["found"] - rows["tilt_deg"]
    for lag in LAGS:
        rows[lag] = rows["error"].shift(round(lag * found.fps))
    return rows


def rms(values):
    return (values**2).mean() ** 0.5


def summarize(rows):
    within = (abs(rows["error"]) < 2 * rows["stated"]).mean()
    print(f"\n{rms(rows['error']):.2f}° rms, and {within:.1%} within twice the stated error")
    for tilts, errors in rows.groupby(pd.cut(rows["tilt_deg"], [0, 10, 45, 90, 150, 180]))["error"]:
        print(f"tilt in {tilts}: bias {errors.mean():+.2f}°, {rms(errors):.2f}° rms")
    for lag in LAGS:  # about zero, so that a clip's bias counts
        correlation = (rows["error"] * rows[lag]).mean() / rms(rows["error"]) ** 2
        print(f"correlation of the errors after {lag:.3f} s: {correlation:.2f}")


def main(seeds, folder, wrong, by_hand):
    scored, failed = [], False
    for seed in seeds:
        name, shot, clip, truth = case(seed, folder, by_hand)
        named = MISTAKEN_FOR[name] if wrong else name
        print(f"{seed} {name:9} {shot.paint:7} {shot.fps} fps, {shot.elevation:2.0f}° up:", end=" ")
        try:
            with warnings.catch_warnings(action="ignore"):
                found = track(clip, MADE_UP.get(named, named), fps=shot.fps)
        except InputError as error:
            print(f"refused as {named}: {str(error).partition('.mp4: ')[2][:60]}", flush=True)
            continue
        found.contact_sheet.save(clip.with_name(f"{seed}-as-{named}.png"))
        rows = compared(found, truth)
        scored.append(kept := rows.dropna(subset="error"))
        share, error = kept["in_view"].sum() / truth["in_view"].sum(), rms(kept["error"])
        failed |= wrong or error > MAX_RMS or share < MIN_SHARE
        print(f"{share:4.0%} of those in view, {error:.2f}° rms,", end=" ")
        print(
            f"stated {rms(kept['stated']):.2f}°, worst {abs(kept['error']).max():.1f}°", flush=True
        )
    if scored:
        summarize(pd.concat(scored))
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=126, help="the first seed")
    parser.add_argument("--count", type=int, default=2 * len(LAUNCHES))
    parser.add_argument("--folder", help="keeps the clips for next time, and the contact sheets")
    parser.add_argument("--wrong", action="store_true")
    parser.add_argument("--by-hand", action="store_true")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(asked.first, asked.first + asked.count)
        sys.exit(int(main(seeds, asked.folder or scratch, asked.wrong, asked.by_hand)))
