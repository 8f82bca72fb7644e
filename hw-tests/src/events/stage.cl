kernel void put(global uint *word, uint value) { *word = value; }

// Leaves a record of the order of launches in decimal digits.
kernel void append(global uint *digits, uint digit) { *digits = *digits * 10 + digit; }

kernel void step_each(global uint *words, uint factor, uint addend) {
    size_t i = get_global_id(0);
    words[i] = words[i] * factor + addend;
}

kernel void spin(global uint *word, uint rounds) {
    uint x = *word;
    while (rounds--) x = (x ^ x >> 7) * 1664525 + 1;
    *word = x;
}
