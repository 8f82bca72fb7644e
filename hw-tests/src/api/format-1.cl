// The source of format-1.bin, which was built with -DFACTOR=6 -cl-mad-enable.
constant int seven[] = {3, 4};

kernel void answer(global int *out) { *out = FACTOR * (seven[0] + seven[1]); }
