#!/bin/sh
# Usage: launch PROGRAM [ARGUMENT...]
libraries=${0%/*}/usr/lib/x86_64-linux-gnu
export ZLUDA_HIP_LIBRARY="$libraries/libamdhip64.so.7" ZLUDA_COMGR="$libraries/libamd_comgr.so.3"
export ZLUDA_SIM_LLVM="$libraries/libLLVM.so.22.1"
# Only the stand-in, which comes first, stays preloaded.
export LD_PRELOAD="${LD_PRELOAD%%:*}"
unset ROCM_PATH
# rocFFT would compile in a child, which can't start without this loader.
export ROCFFT_RTC_PROCESS=0
# Debian keeps the name without a version for its development package.
[ -e "$libraries/libamdhip64.so" ] || ln -sf libamdhip64.so.7 "$libraries/libamdhip64.so"
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:$LD_LIBRARY_PATH" "$@"
