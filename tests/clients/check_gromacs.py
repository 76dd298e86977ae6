"""GROMACS with PME on the device, against its own CPU code, on a small box of water."""

import os
import subprocess
from functools import cache, partial
from pathlib import Path

import harness
import numpy as np

GMX = Path(os.environ["GROMACS"], "bin/gmx")
TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
# The grid is no cube, and its sides have the factors 2, 3, 5 and 7.
SETTINGS = """nsteps=20
dt=0.001
coulombtype=PME
rcoulomb=0.9
rvdw=0.9
fourier-nx=20
fourier-ny=21
fourier-nz=25
nstenergy=10
nstcalcenergy=10
nstfout=20
"""


def gmx(command: str, answers: str = "", **variables: str) -> None:
    environment = os.environ | {"GMX_MAXBACKUP": "-1"} | variables
    words = [str(GMX), "-quiet", *command.split()]
    done = subprocess.run(words, input=answers, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-400:]
    assert not harness.warnings(done.stderr), harness.warnings(done.stderr)


def table(name: str) -> np.ndarray:
    """Without its column of times."""
    return np.loadtxt(name, comments=["#", "@"])[:, 1:]


def simulate(name: str, options: str, **variables: str) -> tuple[np.ndarray, np.ndarray]:
    """The energies at every tenth step, and the forces at the first and the last."""
    gmx(f"mdrun -s topol.tpr -deffnm {name} -ntmpi 1 -notunepme {options}", **variables)
    gmx(f"energy -f {name}.edr -o energies.xvg", "Coul.-recip.\nPotential\n")
    gmx(f"traj -s topol.tpr -f {name}.trr -of forces.xvg", "System\n")
    return table("energies.xvg"), table("forces.xvg")


@cache
def reference() -> tuple[np.ndarray, np.ndarray]:
    Path("topol.top").write_text(TOPOLOGY)
    Path("grompp.mdp").write_text(SETTINGS)
    gmx("solvate -cs spc216 -box 2.4 2.5 2.9 -o conf.gro -p topol.top")
    gmx("grompp -maxwarn 2")
    return simulate("host", "-nb cpu -pme cpu -update cpu")


def compare(options: str, **variables: str) -> None:
    energies, forces = reference()
    our_energies, our_forces = simulate("device", options, **variables)
    log = Path("device.log").read_text()
    assert "PME tasks will do all aspects on the GPU" in log, "PME did not run on the device"
    np.testing.assert_allclose(our_energies, energies, rtol=3e-4)
    error = np.linalg.norm(our_forces - forces) / np.linalg.norm(forces)
    assert error < 1e-3, f"the forces differ by {error:.1e}"


ON_DEVICE = "-nb gpu -pme gpu -pmefft gpu"
CASES = {
    "PME": partial(compare, f"{ON_DEVICE} -update cpu"),
    "PME and the update": partial(compare, f"{ON_DEVICE} -update gpu"),
    "in graphs": partial(compare, f"{ON_DEVICE} -update gpu", GMX_CUDA_GRAPH="1"),
}
harness.main(CASES, small=["PME"])
