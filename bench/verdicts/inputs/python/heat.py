"""Implicit heat conduction with PETSc: each step is a solve, and diagnostics in plain Python."""
# mypy: disable-error-code=import
import argparse

from mpi4py import MPI
from petsc4py import PETSc
from stopwatch import steps, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--passes", type=int, nargs=2, default=[0, 0],
                    help="how often each rank's diagnostics read its part of the field")
parser.add_argument("--strict", type=int, nargs="*", default=[],
                    help="the steps that are solved to a far smaller tolerance")
options = parser.parse_args()
world = MPI.COMM_WORLD

SIDE = 300
matrix = PETSc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=(5, 2))
for row in range(*matrix.getOwnershipRange()):
    columns = [at for at in (row - SIDE, row - 1, row, row + 1, row + SIDE) if 0 <= at < SIDE**2]
    matrix.setValues(row, columns, [4.002 if at == row else -1 for at in columns])
matrix.assemble()
field, source = matrix.createVecs()
noise = PETSc.Random().create()
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("jacobi")

for step in steps(40):
    strict = step in options.strict
    source.setRandom(noise)
    solver.setTolerances(rtol=1e-14 if strict else 0.05)
    with timed("strict solves" if strict else "solves"):
        solver.solve(source, field)
    with timed("diagnostics"):
        energy = sum(value * value for _ in range(options.passes[world.rank])
                     for value in field.array_r)
    world.allreduce(energy)
