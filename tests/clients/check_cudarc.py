"""cudarc's own tests, built from the crate as it is published."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import harness

MANIFEST = """
package = { name = "fetch", edition = "2024" }
lib = { path = "empty.rs" }
dependencies = { cudarc = { version = "=0.19.10", default-features = false } }
workspace = {}
"""
# One test compiles for a GPU that NVRTC 13 has dropped.
FEATURES = "std,driver,nvrtc,cublas,f16,dynamic-loading,cuda-12080"


def cargo(*arguments: str) -> str:
    environment = {**os.environ, "CARGO_TARGET_DIR": "target"}
    return subprocess.check_output(["cargo", *arguments], env=environment, text=True)


def build() -> str:
    manifest = Path("crate/Cargo.toml")
    if not manifest.exists():
        Path("Cargo.toml").write_text(MANIFEST)
        packages = json.loads(cargo("metadata", "--format-version=1"))["packages"]
        source = next(it["manifest_path"] for it in packages if it["name"] == "cudarc")
        shutil.copytree(Path(source).parent, manifest.parent)
        manifest.write_text(manifest.read_text() + "\n[workspace]\n")
        # A test expects CUDA's headers in /usr/include. NVRTC also looks in the current folder.
        for header in Path(os.environ["CUDA_HOME"], "targets/x86_64-linux/include").iterdir():
            (manifest.parent / header.name).symlink_to(header)
    options = ["--no-default-features", f"--features={FEATURES}", f"--manifest-path={manifest}"]
    messages = cargo("test", "--lib", "--no-run", "--message-format=json", *options)
    programs = [json.loads(line).get("executable") for line in messages.splitlines()]
    return str(next(filter(None, programs)))


def work(worker: harness.Worker) -> None:
    program = build()
    environment = harness.with_libraries(*harness.nvrtc_folders())
    listing = subprocess.check_output([program, "--list", "--format=terse"], text=True)
    for name in filter(
        worker.wants, (line.removesuffix(": test") for line in listing.splitlines())
    ):
        worker.start(name)
        command = [program, "--exact", name]
        result = subprocess.run(
            command, cwd="crate", env=environment, capture_output=True, text=True
        )
        if " 1 passed" in result.stdout:
            worker.end("ok", name)
        elif " 1 ignored" in result.stdout:
            worker.end("skip", name)
        else:
            print(result.stdout, result.stderr)
            worker.end("FAIL", name, result.stdout.partition("panicked at")[2])


harness.supervise(work, small=["*::test_launch_*"])
