"""Draws docs/methods.png: one wind stress through four methods, around the North Atlantic.

python benches/methods/picture.py docs/methods.png
"""

import sys
from typing import Literal

import grids
import matplotlib.pyplot as plt  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from fields import curl, stress, vortex

import couplet

METHODS: tuple[Literal["conservative", "conservative2", "bilinear", "bicubic"], ...]
METHODS = "conservative", "conservative2", "bilinear", "bicubic"


def main() -> None:
    air, sea = grids.above(grids.gaussian(16), grids.ocean(180))
    figure, axes = plt.subplots(2, 4, figsize=(10, 3.9), layout="constrained")
    window = np.s_[105:155, 275:355]
    for method, (upper, lower) in zip(METHODS, axes.T, strict=True):
        regrid = couplet.Regridder(air.grid(), sea.grid(), method=method)
        turning, _ = curl(sea.lon, sea.lat, regrid(stress(air.lon, air.lat)))
        upper.imshow(regrid(air.means(vortex))[window], origin="lower", vmin=1.1, vmax=2.9)
        lower.imshow(turning[window], origin="lower", cmap="RdBu_r", vmin=-0.9, vmax=0.9)
        upper.set_title(method, family="monospace")
    for panel in axes.flat:
        panel.set(xticks=[], yticks=[], facecolor="0.55")
    axes[0, 0].set_ylabel("a flux")
    axes[1, 0].set_ylabel("the curl of a stress")
    figure.savefig(sys.argv[1], dpi=90)


if __name__ == "__main__":
    main()
