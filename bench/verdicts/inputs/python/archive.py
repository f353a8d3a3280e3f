"""After each step the ranks compress their fields with h5py, which knows nothing of MPI here."""
# mypy: disable-error-code=import
import argparse

import h5py
import numpy
from mpi4py import MPI
from stopwatch import steps, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", choices=["one", "each"], help="one file needs the ranks to take turns")
turns = parser.parse_args().files == "one"
world = MPI.COMM_WORLD

field = numpy.linspace(0, 1, 150_000)
for step in steps(40):
    with timed("computing"):
        for _ in range(20):
            field = 3.9 * field * (1 - field)
    if turns and world.rank > 0:
        world.recv(source=world.rank - 1)
    with timed("compressing"), h5py.File(f"archive{0 if turns else world.rank}.h5", "a") as file:
        file.create_dataset(f"{step}-{world.rank}", data=field, compression="gzip")
    if turns and world.rank < world.size - 1:
        world.send(None, world.rank + 1)
    world.Barrier()
