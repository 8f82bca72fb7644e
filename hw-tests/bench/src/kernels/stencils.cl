// Each cell of a grid from its neighbours.

kernel void jacobi(global float *next, global const float *grid, int side) {
    int x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x == 0 || y == 0 || x == side - 1 || y == side - 1)
        next[i] = grid[i];
    else
        next[i] = 0.25f * (grid[i - 1] + grid[i + 1] + grid[i - side] + grid[i + side]);
}

// Each work-item walks up one column of a cube whose faces are joined.
kernel void diffusion(global float *restrict next, global const float *restrict grid, int side) {
    int x = get_global_id(0), y = get_global_id(1), plane = side * side, mask = side - 1;
    int here = y * side + x;
    float below = grid[mask * plane + here], centre = grid[here];
    for (int z = 0; z < side; z++) {
        global const float *slice = grid + z * plane;
        float above = grid[((z + 1) & mask) * plane + here];
        float around = slice[y * side + ((x + 1) & mask)] + slice[y * side + ((x - 1) & mask)]
                     + slice[((y + 1) & mask) * side + x] + slice[((y - 1) & mask) * side + x];
        next[z * plane + here] = 0.4f * centre + 0.1f * (around + below + above);
        below = centre;
        centre = above;
    }
}

kernel void convolution(global float *out, global const float *image, constant float *weights, int side) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dy = -3; dy <= 3; dy++)
        for (int dx = -3; dx <= 3; dx++)
            sum += weights[(dy + 3) * 7 + dx + 3] * image[clamp(y + dy, 0, side - 1) * side + clamp(x + dx, 0, side - 1)];
    out[y * side + x] = sum;
}

kernel void life(global uchar *next, global const uchar *cells, int side) {
    int x = get_global_id(0), y = get_global_id(1), alive = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            alive += cells[(y + dy + side) % side * side + (x + dx + side) % side] & 1;
    next[y * side + x] = alive == 3 || (alive == 4 && (cells[y * side + x] & 1));
}
