// Loads whose addresses come from data.

kernel void gather(global float *out, global const float *table, global const uint *indices, uint mask) {
    size_t i = get_global_id(0);
    out[i] = table[indices[i] & mask];
}

// Row r has up to 32 entries, stored a whole column apart, in columns near its own.
kernel void sparse_product(global float *out, global const uint *lengths, global const uint *columns,
                           global const float *entries, global const float *vector) {
    uint row = get_global_id(0), rows = get_global_size(0), length = 1 + lengths[row] % 32;
    float sum = 0;
    for (uint k = 0; k < length; k++) {
        uint at = k * rows + row;
        sum += entries[at] * vector[(row + columns[at] % 4096) & (rows - 1)];
    }
    out[row] = sum;
}

// The table's keys ascend: each is its index, followed by eight bits from memory.
kernel void binary_search(global uint *places, global const uint *table, global const uint *keys, uint count) {
    uint key = keys[get_global_id(0)] % (count << 8), low = 0, high = count;
    while (low < high) {
        uint middle = (low + high) / 2;
        if ((middle << 8 | (table[middle] & 255)) < key)
            low = middle + 1;
        else
            high = middle;
    }
    places[get_global_id(0)] = low;
}
