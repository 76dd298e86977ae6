mod common;

use common::search;

#[test]
fn makes_code_objects_for_the_exact_target() {
    common::assert_exact_target(&search("").comgr().unwrap());
}

#[test]
fn bad_ir_is_our_own_fault() {
    common::assert_bad_ir_is_our_fault(&search("").comgr().unwrap());
}
