"""Even computing, and now and then a checkpoint of the whole state, in large collective writes."""
# mypy: disable-error-code=import
import argparse

import h5py
import numpy
from mpi4py import MPI
from stopwatch import steps, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--every", type=int, required=True, help="steps between checkpoints")
every = parser.parse_args().every
world = MPI.COMM_WORLD

state = numpy.linspace(0, 1, 2_000_000)
with h5py.File("checkpoint.h5", "w", driver="mpio", comm=world) as file:
    saved = file.create_dataset("state", (world.size, state.size), "f8")
    saved[world.rank] = state
    file.flush()
    for step in steps(60):
        with timed("computing"):
            for _ in range(10):
                numpy.sqrt(state, out=state)
        world.allreduce(state[0], MPI.MAX)
        if (step + 1) % every == 0:
            with timed("writing"), saved.collective:
                saved[world.rank] = state
                file.flush()
