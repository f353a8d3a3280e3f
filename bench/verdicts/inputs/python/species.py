"""Many species diffuse along a line, with PETSc. Each has a vector of its own, and so a ghost
exchange of its own, of one number."""
# mypy: disable-error-code=import
import numpy
from petsc4py import PETSc
from stopwatch import steps, timed

SPECIES, POINTS = 400, 500
line = PETSc.DMDA().create([PETSc.COMM_WORLD.size * POINTS], stencil_width=1,
                           boundary_type=["ghosted"])
owned, ghosted = numpy.ones((SPECIES, POINTS)), numpy.zeros((SPECIES, POINTS + 2))
vectors = [(PETSc.Vec().createWithArray(mine, size=(POINTS, None)),
            PETSc.Vec().createWithArray(padded, comm=PETSc.COMM_SELF))
           for mine, padded in zip(owned, ghosted)]

for _ in steps(400):
    with timed("exchange"):
        for mine, padded in vectors:
            line.globalToLocal(mine, padded)
    with timed("update"):
        # In place: a temporary array costs page faults on some ranks only.
        owned += ghosted[:, :-2]
        owned += ghosted[:, 2:]
        owned /= 3
