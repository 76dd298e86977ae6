// Copies or fills a box of bytes, one unit for each invocation.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x = 256) in;
layout(constant_id = 0) const uint UNIT = 16;
layout(constant_id = 1) const bool FILL = false;

layout(push_constant) uniform Box {
    uint64_t from, from_row, from_slice;
    uint64_t to, to_row, to_slice;
    uint width, rows, slices;
    uint pattern;
};

layout(buffer_reference, buffer_reference_align = 1) buffer One { uint8_t value; };
layout(buffer_reference, buffer_reference_align = 2) buffer Two { uint16_t value; };
layout(buffer_reference, buffer_reference_align = 4) buffer Four { uint value; };
layout(buffer_reference, buffer_reference_align = 16) buffer Sixteen { uvec4 value; };

void main() {
    uint x = gl_GlobalInvocationID.x, y = 0, z = 0;
    if (x >= width * rows * slices)
        return;
    if (rows * slices > 1) {
        y = x / width;
        x -= y * width;
        z = y / rows;
        y -= z * rows;
    }
    uint64_t source = from + x * UNIT + y * from_row + z * from_slice;
    uint64_t target = to + x * UNIT + y * to_row + z * to_slice;
    if (UNIT == 1)
        One(target).value = FILL ? uint8_t(pattern) : One(source).value;
    else if (UNIT == 2)
        Two(target).value = FILL ? uint16_t(pattern) : Two(source).value;
    else if (UNIT == 4)
        Four(target).value = FILL ? pattern : Four(source).value;
    else
        Sixteen(target).value = FILL ? uvec4(pattern) : Sixteen(source).value;
}
