//! The example's kernel, assembled here so that it needs no compiler. In OpenCL C it is
//!
//! ```c
//! kernel void saxpy(global float *y, global float *x, float a) {
//!     y[get_global_id(0)] += a * x[get_global_id(0)];
//! }
//! ```

pub fn spirv() -> Vec<u8> {
    let ids: [u32; 22] = std::array::from_fn(|index| index as u32 + 1);
    let [
        void,
        float,
        long,
        long3,
        floats,
        input,
        signature,
        global_id,
        ..,
    ] = ids;
    let [
        ..,
        saxpy,
        y,
        x,
        a,
        start,
        place,
        i,
        y_at,
        x_at,
        y_i,
        x_i,
        ax,
        sum,
        bound,
    ] = ids;
    let name = [*b"saxp", *b"y\0\0\0"].map(u32::from_le_bytes);
    #[rustfmt::skip]
    let instructions: &[(u32, &[u32])] = &[
        (17, &[4]), (17, &[6]), (17, &[11]),              // Capability Addresses, Kernel, Int64
        (14, &[2, 2]),                                    // MemoryModel Physical64 OpenCL
        (15, &[6, saxpy, name[0], name[1], global_id]),   // EntryPoint Kernel
        (71, &[global_id, 11, 28]),                       // Decorate BuiltIn GlobalInvocationId
        (19, &[void]),                                    // TypeVoid
        (22, &[float, 32]),                               // TypeFloat
        (21, &[long, 64, 0]),                             // TypeInt
        (23, &[long3, long, 3]),                          // TypeVector
        (32, &[floats, 5, float]),                        // TypePointer CrossWorkgroup
        (32, &[input, 1, long3]),                         // TypePointer Input
        (33, &[signature, void, floats, floats, float]),  // TypeFunction
        (59, &[input, global_id, 1]),                     // Variable Input
        (54, &[void, saxpy, 0, signature]),               // Function
        (55, &[floats, y]), (55, &[floats, x]), (55, &[float, a]), // FunctionParameter
        (248, &[start]),                                  // Label
        (61, &[long3, place, global_id]),                 // Load
        (81, &[long, i, place, 0]),                       // CompositeExtract
        (70, &[floats, y_at, y, i]), (70, &[floats, x_at, x, i]),  // InBoundsPtrAccessChain
        (61, &[float, y_i, y_at]), (61, &[float, x_i, x_at]),      // Load
        (133, &[float, ax, a, x_i]),                      // FMul
        (129, &[float, sum, y_i, ax]),                    // FAdd
        (62, &[y_at, sum]),                               // Store
        (253, &[]), (56, &[]),                            // Return, FunctionEnd
    ];
    let mut words = vec![0x0723_0203, 0x1_0000, 0, bound, 0];
    for (opcode, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(*operands);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
