// One step for particles kept as float4, which bounce off a floor.
KERNEL(particles, GLOBAL float4 *positions, GLOBAL float4 *velocities, float step, int n) {
    int i = GLOBAL_X;
    if (i >= n)
        return;
    float4 p = positions[i], v = velocities[i];
    p.x = fmaf(v.x, step, p.x), p.y = fmaf(v.y, step, p.y), p.z = fmaf(v.z, step, p.z);
    if (p.z < 0.0f)
        p.z = -p.z, v.z = -v.z;
    positions[i] = p;
    velocities[i] = v;
}
