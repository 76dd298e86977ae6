"""OpenMM's CUDA platform against its reference platform, on a small box of made-up molecules."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import harness
import numpy as np
import openmm as mm

# The wheel's NVRTC does not look beside itself for this.
ctypes.CDLL(str(harness.site_packages() / "nvidia/cu13/lib/libnvrtc-builtins.so.13.0"))

SIDE, SPACING, CUTOFF = 6, 0.4, 1.0
COUNT = SIDE**3
CHAINS = [range(start, start + 4) for start in range(0, COUNT - 4, SIDE)]


def bonded(system: Any) -> None:
    bonds, angles = mm.HarmonicBondForce(), mm.HarmonicAngleForce()
    torsions = mm.PeriodicTorsionForce()
    for a, b, c, d in CHAINS:
        bonds.addBond(a, b, 0.35, 1000)
        angles.addAngle(a, b, c, 2.0, 100)
        torsions.addTorsion(a, b, c, d, 2, 0.5, 3)
    for force in (bonds, angles, torsions):
        system.addForce(force)


def charge(index: int) -> float:
    return 0.4 if index % 2 else -0.4


def nonbonded(system: Any, method: int = mm.NonbondedForce.CutoffPeriodic) -> None:
    force = mm.NonbondedForce()
    force.setNonbondedMethod(method)
    force.setCutoffDistance(CUTOFF)
    for index in range(COUNT):
        force.addParticle(charge(index), 0.25, 0.5)
    force.createExceptionsFromBonds([(a, b) for a, b, _, _ in CHAINS], 0.8, 0.5)
    system.addForce(force)


def mesh(system: Any, method: int = mm.NonbondedForce.PME) -> None:
    """Both platforms get the same grids, whose sides have the factors 2, 3, 5 and 7."""
    nonbonded(system, method)
    force = system.getForce(0)
    force.setPMEParameters(3.0, 20, 21, 25)
    force.setLJPMEParameters(3.0, 12, 14, 15)


def implicit_solvent(system: Any) -> None:
    nonbonded(system, mm.NonbondedForce.NoCutoff)
    force = mm.GBSAOBCForce()
    for index in range(COUNT):
        force.addParticle(charge(index), 0.15, 0.8)
    system.addForce(force)


def custom(system: Any) -> None:
    force = mm.CustomNonbondedForce("a1*a2*exp(-3*r)*cos(5*r)/r")
    force.addPerParticleParameter("a")
    for index in range(COUNT):
        force.addParticle([1 + index % 3])
    system.addForce(force)


def constrained(system: Any) -> None:
    nonbonded(system)
    for a, b, c, _ in CHAINS:
        system.addConstraint(a, b, SPACING)
        system.addConstraint(b, c, SPACING)


def state(add: Callable[[Any], None], steps: int, platform: str, **properties: str) -> Any:
    system = mm.System()
    system.setDefaultPeriodicBoxVectors(*(np.eye(3) * SIDE * SPACING))
    for _ in range(COUNT):
        system.addParticle(12)
    add(system)
    integrator = mm.VerletIntegrator(0.001)
    integrator.setConstraintTolerance(1e-6)
    context = mm.Context(system, integrator, mm.Platform.getPlatformByName(platform), properties)
    lattice = np.indices([SIDE] * 3).reshape(3, -1).T * SPACING
    context.setPositions(lattice + np.random.default_rng(1).uniform(-0.05, 0.05, lattice.shape))
    context.applyConstraints(1e-6)
    integrator.step(steps)
    return context.getState(getForces=True, getEnergy=True)


def compare(add: Callable[[Any], None], precision: str, steps: int = 0) -> None:
    states = state(add, steps, "CUDA", Precision=precision), state(add, steps, "Reference")
    ours, expected = (it.getForces(asNumpy=True)._value for it in states)
    tolerance = 1e-3 if steps else 1e-7 if precision == "double" else 1e-4
    error = np.linalg.norm(ours - expected) / np.linalg.norm(expected)
    assert error < tolerance, f"the forces differ by {error:.1e}"
    np.testing.assert_allclose(*(it.getPotentialEnergy()._value for it in states), rtol=1e-4)


CASES = {
    "bonded": partial(compare, bonded, "single"),
    "cutoff": partial(compare, nonbonded, "single"),
    "cutoff in double precision": partial(compare, nonbonded, "double"),
    "Ewald": partial(compare, partial(nonbonded, method=mm.NonbondedForce.Ewald), "mixed"),
    "PME": partial(compare, mesh, "single"),
    "PME in double precision": partial(compare, mesh, "double"),
    "steps with PME": partial(compare, mesh, "mixed", steps=20),
    "PME for dispersion": partial(compare, partial(mesh, method=mm.NonbondedForce.LJPME), "single"),
    "implicit solvent": partial(compare, implicit_solvent, "single"),
    "custom force": partial(compare, custom, "single"),
    "steps with constraints": partial(compare, constrained, "mixed", steps=20),
}
harness.main(CASES, small=["bonded", "cutoff", "PME"])
