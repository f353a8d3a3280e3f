"""Even computing, and a snapshot through h5py after each step."""
# mypy: disable-error-code=import
import argparse

import h5py
import numpy
from mpi4py import MPI
from stopwatch import steps, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("layout", choices=["rows", "columns"],
                    help="a rank's column is strewn over the file, 8 bytes at a time")
layout = parser.parse_args().layout
world = MPI.COMM_WORLD

STEPS, PROBES = 40, 16_000
field = numpy.linspace(0, 1, 20_000)  # fits a cache, wherever its pages lie
with h5py.File("snapshots.h5", "w", driver="mpio", comm=world) as file:
    shape = (world.size, PROBES) if layout == "rows" else (PROBES, world.size)
    mine = (world.rank, slice(None)) if layout == "rows" else (slice(None), world.rank)
    probes = file.create_dataset("probes", (STEPS, *shape), "f8")
    for step in steps(STEPS):
        with timed("computing"):
            for _ in range(2000):
                numpy.sqrt(field, out=field)
        world.allreduce(field.max(), MPI.MAX)
        with timed("writing"):
            probes[(step, *mine)] = field[:PROBES]
