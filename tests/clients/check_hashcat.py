"""hashcat finds a string of ours from its hash. It tests each mode on its own answer first."""

import base64
import hashlib
import hmac
import os
import subprocess
import zlib
from functools import partial
from pathlib import Path

import harness

SECRET, MASK, SALT = b"warp32", "wa?l?l?d?d", b"pepper"
ROUNDS = 100


def digest(name: str, data: bytes = SECRET) -> str:
    return hashlib.new(name, data).hexdigest()


def salted(value: str) -> str:
    return f"{value}:{SALT.decode()}"


def encoded(*parts: bytes) -> str:
    return ":".join(base64.b64encode(part).decode() for part in parts)


def pbkdf2(name: str) -> str:
    return f"{name}:{ROUNDS}:" + encoded(SALT, hashlib.pbkdf2_hmac(name, SECRET, SALT, ROUNDS))


MODES = {
    (0, "MD5"): digest("md5"),
    (10, "salted MD5"): salted(digest("md5", SECRET + SALT)),
    (50, "HMAC-MD5"): salted(hmac.new(SECRET, SALT, "md5").hexdigest()),
    (70, "MD5 of UTF-16"): digest("md5", SECRET.decode().encode("utf-16le")),
    (100, "SHA-1"): digest("sha1"),
    (120, "salted SHA-1"): salted(digest("sha1", SALT + SECRET)),
    (300, "MySQL 5"): digest("sha1", hashlib.sha1(SECRET).digest()),
    (600, "BLAKE2b"): "$BLAKE2$" + digest("blake2b"),
    (1300, "SHA-224"): digest("sha224"),
    (1400, "SHA-256"): digest("sha256"),
    (1450, "HMAC-SHA-256"): salted(hmac.new(SECRET, SALT, "sha256").hexdigest()),
    (1700, "SHA-512"): digest("sha512"),
    (2600, "double MD5"): digest("md5", digest("md5").encode()),
    (5100, "half MD5"): digest("md5")[:16],
    (10800, "SHA-384"): digest("sha384"),
    (10900, "PBKDF2-SHA-256"): pbkdf2("sha256"),
    (11500, "CRC-32"): f"{zlib.crc32(SECRET):08x}:00000000",
    (11900, "PBKDF2-MD5"): pbkdf2("md5"),
    (17400, "SHA3-256"): digest("sha3_256"),
    (17600, "SHA3-512"): digest("sha3_512"),
}


def installation() -> Path:
    """Outside /usr/bin, hashcat looks for its files beside itself, and caches its kernels there."""
    package, folder = Path(os.environ["HASHCAT"]) / "usr", Path("hashcat").absolute()
    if not (folder / "hashcat").exists():
        folder.mkdir(exist_ok=True)
        for shared in (package / "share/hashcat").iterdir():
            if not (folder / shared.name).exists() and shared.name != "modules":
                (folder / shared.name).symlink_to(shared)
        (folder / "modules").symlink_to(package / "lib/hashcat/modules")
        subprocess.check_call(["cp", package / "bin/hashcat", folder])
    return folder / "hashcat"


def hashcat(backend: str, *arguments: str) -> str:
    folders = [Path(os.environ["HASHCAT"]) / "usr/lib/x86_64-linux-gnu", *harness.nvrtc_folders()]
    if backend == "opencl":
        folders.append(Path(os.environ["OPENCL_LOADER"]) / "lib")
    environment = harness.with_libraries(*folders)
    environment["OCL_ICD_VENDORS"] = f"{os.environ['POCL']}/etc/OpenCL/vendors"
    environment["POCL_CACHE_DIR"] = str(Path("pocl").absolute())
    others = [f"--backend-ignore-{it}" for it in ("cuda", "hip", "opencl") if it != backend]
    command = [str(installation()), *others, "--quiet", "-O", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    output = result.stdout + result.stderr
    assert result.returncode == 0 and "self-test failed" not in output, output
    return result.stdout


def find(mode: int, value: str) -> None:
    options = ["-m", str(mode), "-a", "3", "--potfile-disable", "--outfile-format=2"]
    found = hashcat("cuda", *options, value, MASK)
    assert found.split() == [SECRET.decode()], found


def speed(mode: int) -> str:
    def rate(backend: str) -> float:
        lines = hashcat(backend, "--benchmark", "--machine-readable", "-m", str(mode)).split()
        return float(lines[-1].rpartition(":")[2]) / 1e6

    ours, pocl = map(max, zip(*[(rate("cuda"), rate("opencl")) for _ in range(2)], strict=True))
    figure = f"{ours:.0f} MH/s, against {pocl:.0f} MH/s on PoCL"
    figure += f", on {os.cpu_count()} cores at a load average of {os.getloadavg()[0]:.1f}"
    assert ours >= pocl, figure
    return figure


CASES: dict[str, harness.Case] = {
    **{name: partial(find, mode, value) for (mode, name), value in MODES.items()},
    "speed of MD5": partial(speed, 0),
    "speed of SHA-256": partial(speed, 1400),
}
harness.main(CASES, small=["MD5"])
