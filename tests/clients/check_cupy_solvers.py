"""CuPy's linear algebra, on NVIDIA's cuSOLVER and cuSPARSE, against NumPy and SciPy."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["CUPY_CACHE_DIR"] = "cache"

import cupy as cp
import cupyx.scipy.sparse.linalg
import harness
import numpy as np
import scipy.sparse.linalg

SIZE = 24
TOLERANCES = {"f4": 2e-3, "f8": 1e-7, "c8": 2e-3, "c16": 1e-7}


class Side:
    """One library's modules, and the same data in its arrays."""

    def __init__(self, xp: Any, sparse: Any, kind: str) -> None:
        parts = np.random.default_rng(1).standard_normal((2, 3, SIZE, SIZE)) / SIZE**0.5
        noise = parts[0] + 1j * parts[1] if kind[0] == "c" else parts[0]
        stack = (noise + 3 * np.eye(SIZE)).astype(kind)
        definite = stack[0] @ stack[0].conj().T
        self.xp, self.dense, self.sparse, self.solvers = xp, xp.linalg, sparse, sparse.linalg
        self.stack, self.definite = xp.asarray(stack), xp.asarray(definite)
        self.square, self.tall = self.stack[0], self.stack[1, :, :7].copy()
        self.vector = self.stack[2, 0]
        thin = np.where(abs(definite) > 1, definite, 0) + 9 * np.eye(SIZE, dtype=kind)
        self.thin = sparse.csr_matrix(xp.asarray(thin))


def spectrum(side: Side, values: Any) -> Any:
    return side.xp.sort(values.real), side.xp.sort(values.imag)


def residual(matrix: Any, values: Any, vectors: Any) -> Any:
    """Eigenvectors are not unique. This is 1 where they are right."""
    return 1 + abs(matrix @ vectors - vectors * values).max(), abs(vectors).sum(0) > 0.5


def product(u: Any, values: Any, v: Any) -> Any:
    return u * values @ v


def iterate(name: str, s: Side) -> Any:
    option = "tol" if name == "minres" and s.xp is cp else "rtol"
    tolerance = 1e-10 if s.vector.real.itemsize == 8 else 1e-5
    return getattr(s.solvers, name)(s.thin, s.vector, **{option: tolerance})[0]


def lobpcg(s: Side) -> Any:
    values, _ = s.solvers.lobpcg(s.thin, s.tall[:, :2].copy(), maxiter=200)
    return s.xp.sort(values.real)


Case = Callable[[Side], Any]
DENSE: dict[str, Case] = {
    "cholesky": lambda s: [
        s.dense.cholesky(it) for it in (s.definite, s.definite[None] * s.xp.ones_like(s.stack))
    ],
    "cond": lambda s: abs(s.dense.cond(s.square)),
    "cross": lambda s: s.dense.cross(s.tall[:, :3], s.tall[:, 3:6]),
    "det": lambda s: [s.dense.det(it / 3) for it in (s.square, s.stack)],
    "eig": lambda s: residual(s.square, *s.dense.eig(s.square)),
    "eigh": lambda s: residual(s.definite, *s.dense.eigh(s.definite)),
    "eigvals": lambda s: spectrum(s, s.dense.eigvals(s.square)),
    "eigvalsh": lambda s: [s.dense.eigvalsh(it) for it in (s.definite, s.stack)],
    "inv": lambda s: [s.dense.inv(it) for it in (s.square, s.stack)],
    "lstsq": lambda s: s.dense.lstsq(s.tall, s.vector, rcond=None)[0],
    "matmul": lambda s: s.dense.matmul(s.stack, s.tall),
    "matrix_power": lambda s: s.dense.matrix_power(s.square, -3),
    "matrix_rank": lambda s: s.dense.matrix_rank(s.tall @ s.tall.T),
    "matrix_transpose": lambda s: s.dense.matrix_transpose(s.stack) * 2,
    "multi_dot": lambda s: s.dense.multi_dot([s.square, s.definite, s.tall]),
    "norm": lambda s: [s.dense.norm(s.tall, it) for it in (None, 1, 2, "nuc")],
    "pinv": lambda s: [s.dense.pinv(it) for it in (s.tall, s.stack)],
    "qr": lambda s: [abs(factor) for it in (s.tall, s.stack) for factor in s.dense.qr(it)],
    "slogdet": lambda s: s.dense.slogdet(s.stack),
    "solve": lambda s: [s.dense.solve(s.square, s.vector), s.dense.solve(s.stack, s.stack[::-1])],
    "svd": lambda s: [product(*s.dense.svd(s.tall, False)), s.dense.svd(s.stack)[1]],
    "tensorinv": lambda s: s.dense.tensorinv(s.square.reshape(4, 6, 8, 3)),
    "tensorsolve": lambda s: s.dense.tensorsolve(
        s.square.reshape(4, 6, 8, 3), s.vector.reshape(4, 6)
    ),
}
SPARSE: dict[str, Case] = {
    **{name: partial(iterate, name) for name in ("bicgstab", "cg", "cgs", "gmres")},
    "LinearOperator": lambda s: (
        s.solvers.LinearOperator(s.thin.shape, s.thin.dot, dtype=s.thin.dtype) @ s.vector
    ),
    "SuperLU": lambda s: s.solvers.splu(s.thin.tocsc()).solve(s.tall, "T"),
    "aslinearoperator": lambda s: s.solvers.aslinearoperator(s.thin).H @ s.tall,
    "eigsh": lambda s: s.xp.sort(s.solvers.eigsh(s.thin, 3)[0]),
    "factorized": lambda s: s.solvers.factorized(s.thin.tocsc())(s.vector),
    "lobpcg": lobpcg,
    "lsmr": lambda s: s.solvers.lsmr(s.thin, s.vector, atol=1e-10, btol=1e-10)[0],
    "lsqr": lambda s: s.solvers.lsqr(
        s.thin, s.vector, **({} if s.xp is cp else {"atol": 0, "btol": 0})
    )[0],
    "matrix_power": lambda s: s.solvers.matrix_power(s.thin, 3).toarray(),
    "minres": partial(iterate, "minres"),
    "norm": lambda s: [s.solvers.norm(s.thin), s.solvers.norm(s.thin, 1, axis=0)],
    "spilu": lambda s: s.solvers.spilu(s.thin.tocsc(), drop_tol=0).solve(s.vector),
    "splu": lambda s: s.solvers.splu(s.thin.tocsc()).solve(s.vector),
    "spsolve": lambda s: s.solvers.spsolve(s.thin, s.vector),
    "spsolve_triangular": lambda s: s.solvers.spsolve_triangular(
        s.sparse.tril(s.thin, format="csr"), s.tall
    ),
    "svds": lambda s: s.xp.sort(s.solvers.svds(s.thin, 3)[1]),
}


def compare(case: Case, kind: str) -> None:
    results = case(Side(cp, cupyx.scipy.sparse, kind)), case(Side(np, scipy.sparse, kind))
    ours, theirs = (it if isinstance(it, list | tuple) else [it] for it in results)
    for found, expected in zip(ours, theirs, strict=True):
        limit = TOLERANCES[kind] * np.abs(expected).max()
        np.testing.assert_allclose(cp.asnumpy(found), expected, rtol=0, atol=limit)


def cases(prefix: str, ours: Any, theirs: Any, written: dict[str, Case]) -> dict[str, harness.Case]:
    public = (it for it in dir(ours) if it[0] != "_" and callable(getattr(ours, it)))
    names = [it for it in public if hasattr(theirs, it) and it != "LinAlgError"]
    assert set(names) <= set(written), f"there is no case for {set(names) - set(written)}"
    return {
        f"{prefix}.{name}/{kind}": partial(compare, written[name], kind)
        for name in names
        for kind in TOLERANCES
    }


harness.main(
    {
        **cases("linalg", cp.linalg, np.linalg, DENSE),
        **cases("sparse", cupyx.scipy.sparse.linalg, scipy.sparse.linalg, SPARSE),
    },
    small=["linalg.solve/f4", "sparse.cg/f4"],
)
