// Long runs of integer arithmetic.

#define RIGHT(x, n) rotate((uint)(x), 32u - (n))

// SHA-256's compression of one block, with the round constants as a parameter.
kernel void sha256(global uint *digests, constant uint *constants) {
    uint w[16], v[8];
    for (uint i = 0; i < 16; i++) w[i] = get_global_id(0) + i;
    for (uint i = 0; i < 8; i++) v[i] = constants[64 + i];
    #pragma unroll
    for (int t = 0; t < 64; t++) {
        if (t >= 16) {
            uint early = w[(t + 1) % 16], late = w[(t + 14) % 16];
            w[t % 16] += (RIGHT(early, 7) ^ RIGHT(early, 18) ^ early >> 3) + w[(t + 9) % 16]
                       + (RIGHT(late, 17) ^ RIGHT(late, 19) ^ late >> 10);
        }
        uint a = v[0], e = v[4];
        uint first = v[7] + (RIGHT(e, 6) ^ RIGHT(e, 11) ^ RIGHT(e, 25)) + bitselect(v[6], v[5], e) + constants[t] + w[t % 16];
        uint second = (RIGHT(a, 2) ^ RIGHT(a, 13) ^ RIGHT(a, 22)) + ((a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]));
        for (int i = 7; i > 0; i--) v[i] = v[i - 1];
        v[4] += first;
        v[0] = first + second;
    }
    digests[get_global_id(0)] = v[0] ^ v[1] ^ v[2] ^ v[3] ^ v[4] ^ v[5] ^ v[6] ^ v[7];
}

void quarter_round(uint *x, int a, int b, int c, int d) {
    x[a] += x[b], x[d] = rotate(x[d] ^ x[a], 16u);
    x[c] += x[d], x[b] = rotate(x[b] ^ x[c], 12u);
    x[a] += x[b], x[d] = rotate(x[d] ^ x[a], 8u);
    x[c] += x[d], x[b] = rotate(x[b] ^ x[c], 7u);
}

kernel void chacha(global uint *folded, global const uint *key) {
    uint x[16], all = 0;
    for (int i = 0; i < 16; i++) x[i] = key[i];
    x[12] = get_global_id(0);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 4; i++) quarter_round(x, i, 4 + i, 8 + i, 12 + i);
        for (int i = 0; i < 4; i++) quarter_round(x, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    for (int i = 0; i < 16; i++) all ^= x[i];
    folded[get_global_id(0)] = all;
}

kernel void mix64(global uint *hashes, uint rounds) {
    ulong x = get_global_id(0);
    for (uint round = 0; round < rounds; round++) {
        x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9 + round;
        x = rotate(x ^ x >> 27, 23ul) * 0x94d049bb133111eb;
    }
    hashes[get_global_id(0)] = x >> 32;
}

kernel void modular_power(global uint *powers, global const uint *exponents) {
    const ulong prime = 1000000007;
    ulong power = 1, square = get_global_id(0) + 2;
    for (uint bits = exponents[get_global_id(0)]; bits; bits >>= 1) {
        if (bits & 1) power = power * square % prime;
        square = square * square % prime;
    }
    powers[get_global_id(0)] = power;
}
