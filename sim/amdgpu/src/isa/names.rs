//! The families name many of the same instructions differently. Decoders know one name for each,
//! which is RDNA3's wherever it has the instruction.

use crate::Family;

/// Each pair replaces a part of a mnemonic. They apply in order.
type Renames = &'static [(&'static str, &'static str)];

const RDNA4: Renames = &[
    ("s_add_co_ci_", "s_addc_"),
    ("s_sub_co_ci_", "s_subb_"),
    ("s_add_co_", "s_add_"),
    ("s_sub_co_", "s_sub_"),
    ("s_addk_co_", "s_addk_"),
    ("v_mad_co_", "v_mad_"),
    ("_num_", "_"),
    ("_sub_clamp_", "_csub_"),
];

const CDNA3: Renames = &[
    ("andn1", "and_not0"),
    ("andn2", "and_not1"),
    ("orn1", "or_not0"),
    ("orn2", "or_not1"),
    ("s_ff1_", "s_ctz_"),
    ("s_flbit_i32_b", "s_clz_i32_u"),
    ("s_flbit_", "s_cls_"),
    ("v_ffbh_u32", "v_clz_i32_u32"),
    ("v_ffbh_i32", "v_cls_i32"),
    ("v_ffbl_b32", "v_ctz_i32_b32"),
    ("v_addc_co_", "v_add_co_ci_"),
    ("v_subb_co_", "v_sub_co_ci_"),
    ("v_subbrev_co_", "v_subrev_co_ci_"),
    ("v_add_u", "v_add_nc_u"),
    ("v_add_i", "v_add_nc_i"),
    ("v_sub_u", "v_sub_nc_u"),
    ("v_sub_i", "v_sub_nc_i"),
    ("v_subrev_u", "v_subrev_nc_u"),
    ("v_accvgpr_read_", "v_mov_"),
    ("v_accvgpr_write_", "v_mov_"),
    ("v_accvgpr_mov_", "v_mov_"),
    ("v_mul_legacy_", "v_mul_dx9_zero_"),
    ("_legacy_", "_"),
    ("_pkrtz_", "_pk_rtz_"),
    ("_pknorm_", "_pk_norm_"),
    ("v_cvt_flr_", "v_cvt_floor_"),
    ("v_cvt_rpi_", "v_cvt_nearest_"),
    ("v_dot2c_", "v_dot2acc_"),
    ("v_dot4c_", "v_dot4acc_"),
    ("v_dot8c_", "v_dot8acc_"),
    ("ds_read2st64", "ds_load_2addr_stride64"),
    ("ds_read2", "ds_load_2addr"),
    ("ds_read", "ds_load"),
    ("ds_write2st64", "ds_store_2addr_stride64"),
    ("ds_write2", "ds_store_2addr"),
    ("ds_write", "ds_store"),
    ("ds_wrxchg", "ds_storexchg"),
    ("_dwordx16", "_b512"),
    ("_dwordx8", "_b256"),
    ("_dwordx4", "_b128"),
    ("_dwordx3", "_b96"),
    ("_dwordx2", "_b64"),
    ("_dword", "_b32"),
    ("_ubyte_d16", "_u8_d16"),
    ("load_ubyte", "load_u8"),
    ("load_sbyte", "load_i8"),
    ("load_ushort", "load_u16"),
    ("load_sshort", "load_i16"),
    ("store_byte", "store_b8"),
    ("_short", "_b16"),
];

pub fn canonical(mnemonic: &str, family: Family) -> String {
    let renames = match family {
        Family::Rdna3 => &[],
        Family::Rdna4 => RDNA4,
        Family::Cdna3 => CDNA3,
    };
    let rename = |name: String, &(from, to): &(&str, &str)| match name.contains(from) {
        true => name.replace(from, to),
        false => name,
    };
    let name = renames
        .iter()
        .fold(mnemonic.replace("v_dual_", "v_"), rename);
    untyped_atomic(&name).unwrap_or(name)
}

/// CDNA3 writes `global_atomic_smin_x2` for `global_atomic_min_i64`.
fn untyped_atomic(name: &str) -> Option<String> {
    let (space, operation) = name.split_once("_atomic_")?;
    let (operation, bits) = operation
        .strip_suffix("_x2")
        .map_or((operation, 32), |op| (op, 64));
    let (operation, class) = match operation {
        "smin" | "smax" => (&operation[1..], 'i'),
        "umin" | "umax" => (&operation[1..], 'u'),
        _ if operation.contains('_') => return None,
        _ => (operation, 'u'),
    };
    Some(format!("{space}_atomic_{operation}_{class}{bits}"))
}
