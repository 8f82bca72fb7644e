// Double precision.

kernel void double_product(global double *c, global const double *a, global const double *b, int side) {
    local double left[32][16], right[16][32];
    int x = get_local_id(0), y = get_local_id(1);
    int row = get_group_id(1) * 32 + y, column = get_group_id(0) * 32 + x;
    double2 upper = 0, lower = 0;
    for (int start = 0; start < side; start += 16) {
        for (int part = 0; part < 32; part += 16) {
            left[y + part][x] = a[(row + part) * side + start + x];
            right[y][x + part] = b[(start + y) * side + column + part];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) {
            double2 across = (double2)(right[k][x], right[k][x + 16]);
            upper += left[y][k] * across;
            lower += left[y + 16][k] * across;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    global double *corner = c + row * side + column;
    corner[0] = upper.x, corner[16] = upper.y;
    corner[16 * side] = lower.x, corner[16 * side + 16] = lower.y;
}

kernel void double_gravity(global double4 *pulls, global const double4 *bodies, uint count) {
    double3 me = bodies[get_global_id(0)].xyz, pull = 0;
    for (uint j = 0; j < count; j++) {
        double4 other = bodies[j];
        double3 towards = other.xyz - me;
        double squared = dot(towards, towards) + 0.0625;
        pull += towards * (other.w / (squared * sqrt(squared)));
    }
    pulls[get_global_id(0)] = (double4)(pull / (double)count, 0);
}

kernel void double_functions(global double *out, global const double *in) {
    double x = in[get_global_id(0)];
    out[get_global_id(0)] = exp(-x * x) * sin(10 * x) + log(1 + x) * cos(x);
}
