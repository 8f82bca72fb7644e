// Bytes, tables and private arrays.

#define LENGTH 24

// Between two words of a four-letter alphabet.
kernel void edit_distance(global uint *distances, global const uchar *firsts, global const uchar *seconds) {
    size_t pair = get_global_id(0);
    global const uchar *a = firsts + pair * LENGTH, *b = seconds + pair * LENGTH;
    int row[LENGTH + 1];
    for (int j = 0; j <= LENGTH; j++) row[j] = j;
    for (int i = 0; i < LENGTH; i++) {
        int diagonal = row[0]++;
        for (int j = 0; j < LENGTH; j++) {
            int best = min(min(row[j], row[j + 1]) + 1, diagonal + (a[i] % 4 != b[j] % 4));
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    distances[pair] = row[LENGTH];
}

// CRC-32 of each column of words, in groups of 256.
kernel void checksum(global uint *sums, global const uint *words, uint rows) {
    local uint table[256];
    uint entry = get_local_id(0), sum = ~0u;
    for (int bit = 0; bit < 8; bit++) entry = entry & 1 ? entry >> 1 ^ 0xedb88320 : entry >> 1;
    table[get_local_id(0)] = entry;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint row = 0; row < rows; row++) {
        uint word = words[row * get_global_size(0) + get_global_id(0)];
        for (int byte = 0; byte < 4; byte++, word >>= 8) sum = table[(sum ^ word) & 255] ^ sum >> 8;
    }
    sums[get_global_id(0)] = ~sum;
}

// Sorts a work-item's own keys by insertion, and gives a sum that depends on their order.
kernel void insertion_sort(global uint *sums, global const uint *keys, int count) {
    uint sorted[32], sum = 0;
    for (int i = 0; i < count; i++) {
        uint key = keys[i * get_global_size(0) + get_global_id(0)];
        int place = i;
        for (; place > 0 && sorted[place - 1] > key; place--) sorted[place] = sorted[place - 1];
        sorted[place] = key;
    }
    for (int i = 0; i < count; i++) sum = sum * 31 + sorted[i];
    sums[get_global_id(0)] = sum;
}
