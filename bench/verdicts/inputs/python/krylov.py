"""Small GMRES solves with PETSc, whose modified Gram-Schmidt reduces once for each basis vector.
The matrix is diagonal, so the ranks exchange nothing else."""
# mypy: disable-error-code=import
import numpy
from petsc4py import PETSc
from stopwatch import steps

SIZE = 4000
matrix = PETSc.Mat().createAIJ([SIZE, SIZE], nnz=1)
solution, source = matrix.createVecs()
source.array = numpy.arange(*source.getOwnershipRange()) + 1.0
matrix.setDiagonal(source)
matrix.assemble()
PETSc.Options()["ksp_gmres_modifiedgramschmidt"] = True
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.getPC().setType("none")
solver.setTolerances(rtol=0, max_it=120)
solver.setFromOptions()

for _ in steps(80):
    solver.solve(source, solution)
