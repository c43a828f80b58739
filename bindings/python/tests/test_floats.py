"""The library works in the default floating-point environment, and the caller keeps its own."""

import ctypes
import platform
import sys
from contextlib import contextmanager

import numpy as np

import couplet
from couplet import Grid, Regridder, analysis, pool

LIBM = ctypes.CDLL("libm.so.6")
# The C library's FE_UPWARD, and FE_INVALID with FE_DIVBYZERO and FE_OVERFLOW.
UPWARD, FAULTS = {"x86_64": (0x800, 0x0D), "aarch64": (0x400000, 0x07)}[platform.machine()]
LON, LAT = np.meshgrid(np.arange(8.0) * 7, np.arange(6.0) * 9)
VALUES, ICE = np.sin(LON + LAT), np.where(LON < 20, 0.3, 0)


@contextmanager
def rounding_up_and_trapping():
    LIBM.fesetround(UPWARD)
    LIBM.feclearexcept(FAULTS)
    LIBM.feenableexcept(FAULTS)
    try:
        yield
        assert (LIBM.fegetround(), LIBM.fetestexcept(FAULTS)) == (UPWARD, 0)
    finally:
        LIBM.fedisableexcept(FAULTS)
        LIBM.fesetround(0)


def test_a_caller_that_traps_and_rounds_up_gets_the_usual_bits(run):
    def results():
        bent, globe = Grid.curvilinear(LON, LAT), Grid.named("r8x6")
        with run.alone() as task:
            producer = task.produce("f", bent, every=1, fraction=True)
            consumer = task.consume("f", "r12x7", scale=0.3)
            task.start()
            producer.send(0, VALUES, ICE)
            peeked = couplet.peek(run.name, "f").values
            got = consumer.get(0)
        regridded = Regridder(bent, "r12x7", method="bilinear")(VALUES)
        arrays = (got, peeked, regridded, analysis.vorticity(VALUES, ICE, globe), globe.areas)
        return [array.tobytes() for array in arrays]

    def trapping():
        with rounding_up_and_trapping():
            return results()

    assert run.fork(trapping).result() == results()


def test_the_functions_of_a_pool_round_as_their_caller_does():
    def rounds_up(one):
        return one + sys.float_info.min > one

    with rounding_up_and_trapping():
        assert pool.map(rounds_up, [1.0, 2.0], workers=1) == [True, True]
