"""Writes land.png from NOAA's ETOPO5 relief (public domain), in Debian's ferret-datasets."""

import struct
import zlib
from pathlib import Path

import netCDF4
import numpy as np


def chunk(body: bytes) -> bytes:
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


height = netCDF4.Dataset("/usr/share/ferret-vis/data/etopo5.cdf")["ROSE"][:2160]
sea = (height <= 0).reshape(360, 6, 720, 6).mean(axis=(1, 3)) >= 0.5
rows = b"".join(b"\0" + np.packbits(row).tobytes() for row in sea[::-1])
Path(__file__).with_suffix(".png").write_bytes(
    b"\x89PNG\r\n\x1a\n"
    + chunk(b"IHDR" + struct.pack(">IIB4x", 720, 360, 1))
    + chunk(b"IDAT" + zlib.compress(rows, 9))
    + chunk(b"IEND")
)
