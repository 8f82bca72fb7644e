// Products of square matrices, from plain to blocked in registers.

kernel void plain_product(global float *c, global const float *a, global const float *b, int side) {
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < side; k++) sum += a[row * side + k] * b[k * side + column];
    c[row * side + column] = sum;
}

kernel void tiled_product(global float *c, global const float *a, global const float *b, int side) {
    local float left[16][16], right[16][16];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < side; start += 16) {
        left[y][x] = a[row * side + start + x];
        right[y][x] = b[(start + y) * side + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * side + column] = sum;
}

// A group makes a tile of 64 by 64, and each work-item 4 by 4 of it.
kernel __attribute__((reqd_work_group_size(16, 16, 1)))
void blocked_product(global float *restrict c, global const float *restrict a, global const float *restrict b, int side) {
    local float left[16][65], right[16][64];
    int x = get_local_id(0), y = get_local_id(1);
    int top = get_group_id(1) * 64, first = get_group_id(0) * 64;
    float sums[4][4] = {{0}};
    for (int start = 0; start < side; start += 16) {
        for (int part = 0; part < 64; part += 16) {
            left[x][y + part] = a[(top + y + part) * side + start + x];
            right[y][x + part] = b[(start + y) * side + first + x + part];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int k = 0; k < 16; k++) {
            float across[4];
            for (int j = 0; j < 4; j++) across[j] = right[k][x + 16 * j];
            for (int i = 0; i < 4; i++) {
                float down = left[k][y + 16 * i];
                for (int j = 0; j < 4; j++) sums[i][j] += down * across[j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(top + y + 16 * i) * side + first + x + 16 * j] = sums[i][j];
}

// A group of 128 for each row.
kernel void times_vector(global float *out, global const float *matrix, global const float *vector, int side) {
    local float partial[128];
    int me = get_local_id(0), row = get_group_id(0);
    float sum = 0;
    for (int k = me; k < side; k += 128) sum += matrix[row * side + k] * vector[k];
    partial[me] = sum;
    for (int reach = 64; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) partial[me] += partial[me + reach];
    }
    if (me == 0) out[row] = partial[0];
}
