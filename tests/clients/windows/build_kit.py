"""Builds the conformance kit for Windows, on Linux.

nvcc makes the device code. Clang compiles the host code for MinGW, and is given nvcc's names
for the kernels, since `size_t` is another type there.
"""

import argparse
import fnmatch
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
KIT = HERE.parents[1] / "conformance"
GROUPS = ["core", "api", "libraries"]
GXX = "x86_64-w64-mingw32-g++"
# As on Linux, both toolkits get the headers of CUDA 13's cuFFT and CUPTI.
DLLS = "nvcuda cudnn64_9 cufft64_12 cupti64_2025.3.1 cublas64_{0} cublasLt64_{0}"

parser = argparse.ArgumentParser(description=__doc__)
for folder in "cuda", "clang", "package", "output":
    parser.add_argument(f"--{folder}", type=Path, required=True)
parser.add_argument("--runtime", type=Path, required=True, help="NVIDIA's cudart64_N.dll")
parser.add_argument("patterns", nargs="*", default=["*"])
options = parser.parse_args()
MAJOR = int(options.runtime.stem[-2:])


def run(*command: str | Path, given: str = "") -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{shlex.join(map(str, command))}\n{done.stderr[:20000]}")
    return done.stdout + done.stderr


@cache
def host_options() -> list[str]:
    listed = re.findall(r"^ (/\S+)$", run(GXX, "-E", "-v", "-xc++", "-"), re.MULTILINE)
    toolkit = options.cuda / "targets/x86_64-linux"
    return [
        *"-xcuda --cuda-host-only --target=x86_64-w64-mingw32 --cuda-gpu-arch=sm_80".split(),
        *"-nocudalib -nostdinc++ -std=gnu++17 -w -S -O1 -include as_on_linux.h".split(),
        *["-Xclang", "-target-sdk-version=12.8", f"--cuda-path={toolkit}"],
        *(f"-isystem{it}" for it in listed if "c++" in it or "sysroot" in it),
        *(f"-I{it}" for it in (HERE / "include", toolkit / "include", toolkit / "include/cccl")),
        *["-D__CUDA_ARCH_LIST__=800", "--no-offload-new-driver"],
    ]


def for_clang(source: str) -> str:
    """Clang has no managed variables, and Windows no shell. `support.cpp` stands in for both."""
    pointer = r"__device__ \1* managed_\2;\n#define \2 (*(bind_managed_variables(), managed_\2))"
    source = re.sub(r"^__managed__ (\S+) (\w+).*;", pointer, source, flags=re.MULTILINE)
    if "aligned_alloc(" in source:
        source = re.sub(r"\bfree\(", "_aligned_free(", source)
    source = source.replace(
        'CK(cublasLtLoggerOpenFile("/dev/null', 'CK(cublasLtLoggerOpenFile("log'
    )
    on_device = "\n__device__ void bind_managed_variables();\n"
    return on_device + re.sub(r"\bsystem\(", "run_as_shell(", source)


def meanings(names: list[str]) -> list[str]:
    """What each name stands for, alike on both systems."""
    text = run(options.clang / "bin/llvm-cxxfilt", given="\n".join(names))
    text = re.sub(r"(\d)(u?)ll?\b", r"\1\2l", text.replace("long long", "long"))
    return re.sub(r"_INTERNAL_\w+::", "", text).splitlines()


def with_device_names(assembly: str, fatbin: bytes) -> str:
    theirs = sorted({it.decode() for it in re.findall(rb"\b_Z\w+", fatbin) if b"_param_" not in it})
    ours = re.findall(r'\.asciz\s+"(_Z\w+)"', assembly)
    by_meaning = dict(zip(meanings(theirs), theirs, strict=True))
    for name, meaning in zip(ours, meanings(ours), strict=True):
        assembly = assembly.replace(f'"{name}"', f'"{by_meaning.get(meaning, name)}"')
    assembly = assembly.replace("__cudaRegisterVar", "register_variable")
    return re.sub(r"__cudaRegisterLinkedBinary\w+", "register_unit", assembly)


def compile_unit(source: Path, flags: str, scratch: Path) -> Path:
    is_relocatable = "-rdc=true" in flags
    common = [f"-I{KIT / 'include'}", f"-I{source.parent}"]
    if "per-thread" in flags:
        common.append("-DCUDA_API_PER_THREAD_DEFAULT_STREAM")
    stem = scratch / source.stem.replace(".", "_")
    fatbin, copy, assembly, made = map(stem.with_suffix, (".fatbin", ".cu", ".s", ".o"))
    nvcc = "-std=c++17 -w -fatbin -no-compress -gencode=arch=compute_80,code=compute_80".split()
    nvcc += ["-rdc=true"] * is_relocatable
    run(options.cuda / "bin/nvcc", *nvcc, *common, source, "-o", fatbin)
    copy.write_text(for_clang(source.read_text()))
    clang = [*host_options(), *common, *["-fgpu-rdc"] * is_relocatable]
    clang += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(fatbin)]
    run(options.clang / "bin/clang", *clang, copy, "-o", assembly)
    text = with_device_names(assembly.read_text(), fatbin.read_bytes())
    if "per-thread" in flags:
        text = re.sub(r"\bcudaLaunchKernel\b", "cudaLaunchKernel_ptsz", text)
    assembly.write_text(text)
    run(options.clang / "bin/clang", "--target=x86_64-w64-mingw32", "-c", assembly, "-o", made)
    return made


@cache
def support(units: int) -> Path:
    made = options.output / f"support-{units}.o"
    with tempfile.TemporaryDirectory(dir=options.output) as scratch:
        partial = Path(scratch, made.name)
        settings = [f"-DUNITS={units}", f"-DCUDA_MAJOR={MAJOR}"]
        run(GXX, "-c", *settings, HERE / "support.cpp", "-o", partial)
        return partial.replace(made)


@cache
def import_library(name: str) -> Path:
    """Linked to directly, one of our libraries would be imported under the name of its crate."""
    listing = run(GXX.replace("g++", "objdump"), "-p", options.package / f"{name}.dll")
    exports = "\n".join(re.findall(r"\+base.* (cu\w+)$", listing, re.MULTILINE))
    with tempfile.TemporaryDirectory(dir=options.output) as scratch:
        names, made = Path(scratch, "names.def"), Path(scratch, f"{name}.a")
        names.write_text(f'LIBRARY "{name}.dll"\nEXPORTS\n{exports}\n')
        run(options.clang / "bin/llvm-dlltool", "-m", "i386:x86-64", "-d", names, "-l", made)
        return made.replace(options.output / made.name)


def build(source: Path) -> None:
    flags = "".join(re.findall(r"\A// flags:(.*)", source.read_text()))
    sources = [source, *(source.with_name(it) for it in flags.split() if it.endswith(".cu"))]
    shared = [Path(__file__), HERE / "support.cpp", *HERE.glob("include/**/*.h*")]
    inputs = [*sources, *shared, *KIT.glob("include/*.h"), *source.parent.glob("*.h")]
    texts = [options.cuda.name.encode(), *(it.read_bytes() for it in sorted(inputs))]
    key = hashlib.sha256(b"".join(texts)).hexdigest()
    program = options.output / source.parent.name / f"{source.stem}.exe"
    program.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source.with_suffix(".expected"), program.parent)
    shutil.copy(options.runtime, program.parent)
    stamp = program.with_suffix(".key")
    if stamp.exists() and program.exists() and stamp.read_text() == key:
        return
    print(f"building {program.relative_to(options.output.parent)}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        objects = [compile_unit(it, flags, Path(scratch)) for it in sources]
        ours = map(import_library, DLLS.format(MAJOR).split())
        linker = ["-static", "-s", "-Wl,--stack=8388608", "-o", program]
        run(GXX, *objects, support(len(sources)), options.runtime, *ours, *linker)
    stamp.write_text(key)


def is_wanted(source: Path) -> bool:
    name = f"cuda{MAJOR}/{source.parent.name}/{source.stem}"
    return "." not in source.stem and any(fnmatch.fnmatchcase(name, it) for it in options.patterns)


with ThreadPoolExecutor(os.cpu_count()) as pool:
    every = (it for group in GROUPS for it in sorted(KIT.glob(f"{group}/*.cu")))
    builds = [pool.submit(build, it) for it in every if is_wanted(it)]
if failures := [str(it.exception()) for it in builds if it.exception()]:
    raise SystemExit("\n".join(failures))
