"""The programs: what each needs, how it is started, and where it states the time of its loop."""
import re
from dataclasses import dataclass, field
from pathlib import Path

PYTHON = "/usr/bin/python3"  # the one that sees Debian's modules


@dataclass(frozen=True)
class Program:
    needs: dict[str, str]  # for each Debian package, a pattern under / for one of its files
    inputs: str  # the folder under inputs/ of which each run gets a copy
    command: str
    loop_time: str  # the last match in the output has the loop's seconds
    prepare: str = ""  # a shell command, run first and without mpiprof
    log: str = ""  # a file that continues the output
    environment: dict[str, str] = field(default_factory=dict)

    def missing_packages(self) -> list[str]:
        return [package for package, pattern in self.needs.items() if not installed(pattern)]

    def loop_seconds(self, output: str) -> float | None:
        times = re.findall(self.loop_time, output)
        return float(times[-1]) if times else None


def installed(pattern: str) -> str:
    return str(next(Path("/").glob(pattern), ""))


def python_program(needs: dict[str, str], **environment: str) -> Program:
    return Program({"python3-mpi4py": f"{MODULES}/mpi4py"} | needs, "python", f"{PYTHON} -B",
                   r"loop ([\d.]+) s", environment=environment)


MODULES = "usr/lib/python3/dist-packages"
PETSC_DIR = "usr/lib/petscdir/petsc*/*-real"

LAMMPS = Program({"lammps": "usr/bin/lmp"}, "lammps", "lmp -log none", r"Loop time of ([\d.]+)")
ESPRESSO = Program({"quantum-espresso": "usr/bin/pw.x",
                    "quantum-espresso-data": "usr/share/espresso/pseudo/Si.pz-vbc.UPF"},
                   "espresso", "pw.x", r"electrons +:.* ([\d.]+)s WALL",
                   prepare="cat silicon.in three.k >three.in && cat silicon.in four.k >four.in")
GROMACS = Program({"gromacs": "usr/bin/gmx_mpi"}, "gromacs",
                  "gmx_mpi -quiet mdrun -s water.tpr -noconfout -pin off",
                  r"Time: +[\d.]+ +([\d.]+)", log="md.log",
                  prepare="gmx solvate -cs spc216.gro -box 5.58 3.72 3.72 -p water.top -o water.gro"
                          " && gmx grompp -f water.mdp -c water.gro -p water.top -o water.tpr")
OPENFOAM = Program({"openfoam": "usr/bin/icoFoam"}, "openfoam", "icoFoam -parallel",
                   r"ExecutionTime = ([\d.]+)",
                   prepare="blockMesh && awk -f split.awk >constant/owners && decomposePar",
                   environment={"WM_PROJECT_DIR": "/usr/share/openfoam"})
PETSC = python_program({"python3-petsc4py": f"{MODULES}/petsc4py.pth",
                        "python3-petsc4py-real": f"{PETSC_DIR}/lib/python3/*/petsc4py"},
                       PETSC_DIR=installed(PETSC_DIR))
H5PY = python_program({"python3-h5py-mpi": f"{MODULES}/h5py/_debian_h5py_mpi"})
FFT = python_program({"python3-mpi4py-fft": f"{MODULES}/mpi4py_fft"})
MEEP = python_program({"python3-meep-openmpi": f"{MODULES}/meep",
                       "python3-matplotlib": f"{MODULES}/matplotlib"})
