"""`zluda run`, `zluda test`, awkward paths and the cache."""

import ctypes
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import AWKWARD_NAME, HERE, Bench, Case, output_of

NEW_CONSOLE = 0x10
KERNEL = (sys.executable, HERE / "programs/driver_api.py")


def a_library_beside_the_program_loses(bench: Bench) -> None:
    assert output_of([bench.probe, "cublas"]) == "-1"
    assert bench.run(bench.probe, "cublas") == "12"


def a_library_loaded_by_path_loses(bench: Bench) -> None:
    decoy = bench.probe.with_name("cublas64_12.dll")
    part = shutil.copy(decoy, Path("cudnn_ops64_9.dll").absolute())
    script = f"""import ctypes; major = ctypes.c_int()
ctypes.CDLL({str(decoy)!r}).cublasGetProperty(0, ctypes.byref(major))
print(major.value, ctypes.CDLL({str(part)!r}).cudnnGetVersion() // 10000)"""
    assert bench.run(sys.executable, "-c", script).split() == ["12", "9"]


def grandchildren_get_the_libraries(bench: Bench) -> None:
    child = f"import subprocess; subprocess.run([{str(bench.probe)!r}, 'cublas'], env=dict(A='1'))"
    Path("child.py").write_text(child, encoding="utf-8")
    Path("start me.cmd").write_text(f'@"{sys.executable}" %1\n')
    assert bench.run("start me", "child.py") == "12"


def ptxas_keeps_the_ptx(bench: Bench) -> None:
    ptxas = shutil.copy(bench.probe, Path("ptxas.exe").absolute())
    child = f"import subprocess, sys; subprocess.run([{str(ptxas)!r}, *sys.argv[1:]])"
    assert bench.run(sys.executable, "-c", child, "-arch=sm_86") == "-arch=sm_86 -lineinfo"
    assert bench.run(sys.executable, "-c", child, "--version") == "--version"


def exit_codes_are_whole(bench: Bench) -> None:
    for status in 3, 256, 0xC0000005:
        bench.run(bench.probe, "exit", hex(status), status=status)
    bench.run("no-such-program", status=127)


def arguments_keep_their_quotes(bench: Bench) -> None:
    rest = r'echo /a:"b  c"  "" d\"e f\ "g""h" ^%PATH% *'
    assert output_of(f'"{bench.zluda}" run -- "{bench.probe}" {rest}') == rest


def ctrl_c_is_left_to_the_program(bench: Bench) -> None:
    command: list[str | Path] = [bench.zluda, "run", "--", bench.probe, "interrupt"]
    assert subprocess.run(command, creationflags=NEW_CONSOLE, timeout=60).returncode == 77


def wait_until_free(held: Path) -> None:
    assert held.exists(), "the child never started"
    for _ in range(50):
        try:
            return held.unlink()
        except PermissionError:
            time.sleep(0.1)
    raise AssertionError("the child is still running")


def a_test_that_times_out_ends_with_its_children(bench: Bench) -> None:
    shutil.copytree(bench.probe.parent, "tests")
    assert "timed out" in output_of([bench.zluda, "test", "--timeout", "5", "tests"], status=1)
    wait_until_free(Path("tests/held"))


def killing_the_launcher_ends_the_program(bench: Bench) -> None:
    with subprocess.Popen([bench.zluda, "run", "--", bench.probe]) as launcher:
        for _ in range(300):
            if not Path("held").exists():
                time.sleep(0.1)
        launcher.kill()
    wait_until_free(Path("held"))


def paths_may_be_long(bench: Bench) -> None:
    deep = Path("\\\\?\\" + os.getcwd(), *[AWKWARD_NAME * 4] * 5)
    deep.mkdir(parents=True)
    cache = deep / "cache"
    settings = {"ZLUDA_CACHE_DIR": str(cache)[4:]}
    bench.run(*KERNEL, deep / "k.ptx", env=settings)
    assert len(list(cache.glob("*/" + "?" * 32))) > 0


def a_useless_hip_gives_way(bench: Bench) -> None:
    Path("hip/bin").mkdir(parents=True)
    for name in "amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll":
        decoy = shutil.copy(bench.probe.with_name("cublas64_12.dll"), Path("hip/bin", name))
        settings = {"HIP_PATH": str(Path("hip").absolute()), "ZLUDA_BACKEND": ""}
        assert name in output_of([bench.zluda, "info"], settings)
        bench.run(*KERNEL, "k.ptx", env=settings)
        os.unlink(decoy)


def hold(file: Path) -> ctypes.c_void_p:
    """Opens a file as a strict virus scanner does: others may only read it."""
    create = ctypes.CDLL("kernel32").CreateFileW
    create.restype = ctypes.c_void_p
    read, share_read, open_always = 0x80000000, 1, 4
    return ctypes.c_void_p(create(str(file), read, share_read, None, open_always, 0, None))


def processes_share_a_cache_under_a_scanner(bench: Bench) -> None:
    kernels = Path("cache/kernels-1").absolute()
    kernels.mkdir(parents=True)
    settings = {"ZLUDA_CACHE_DIR": str(kernels.parent)}
    handles = [hold(kernels / "partial")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda it: bench.run(*KERNEL, f"{it}.ptx", env=settings), range(3)))
    entries = list(kernels.glob("?" * 32))
    assert entries, "nothing was stored"
    handles += map(hold, entries)
    bench.run(*KERNEL, "k.ptx", env={**settings, "ZLUDA_LOG": "info", "ZLUDA_LOG_FILE": "log"})
    assert "compiled `" not in Path("log").read_text(encoding="utf-8")
    for handle in handles:
        ctypes.CDLL("kernel32").CloseHandle(handle)


def the_tools_see_the_device(bench: Bench) -> None:
    assert "zig.exe (in use)" in output_of([bench.zluda, "info"])
    assert bench.run("nvidia-smi", "-L").startswith("GPU 0: ")


CASES: dict[str, Case] = {
    f"launcher/{case.__name__}": case
    for case in [
        a_library_beside_the_program_loses,
        a_library_loaded_by_path_loses,
        grandchildren_get_the_libraries,
        ptxas_keeps_the_ptx,
        exit_codes_are_whole,
        arguments_keep_their_quotes,
        ctrl_c_is_left_to_the_program,
        a_test_that_times_out_ends_with_its_children,
        killing_the_launcher_ends_the_program,
        paths_may_be_long,
        a_useless_hip_gives_way,
        processes_share_a_cache_under_a_scanner,
        the_tools_see_the_device,
    ]
}
