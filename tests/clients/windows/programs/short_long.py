"""A kernel prints a `long`, which has 32 bits on Windows."""

from driver_api import PTX, check_answer

FORMAT = ", ".join(map(str, b"%ld %lu %lld\n\0"))
BEFORE = f""".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
.global .b8 text[] = {{{FORMAT}}};
.global .align 8 .s32 numbers[] = {{-5, -1, 0, 1}};
.entry"""
CALL = """.param .b64 format, values; .param .b32 count;
  cvta.global.u64 p, text; st.param.b64 [format], p;
  cvta.global.u64 p, numbers; st.param.b64 [values], p;
  call (count), vprintf, (format, values); ret;"""
check_answer("cuModuleLoadData", PTX.replace(".entry", BEFORE).replace("ret;", CALL).encode())
