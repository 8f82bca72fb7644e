// The start of the host's built-in functions. `library.rs` adds the overloads that are in use.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF
#define BUILT_IN __attribute__((overloadable))

// Holds every integer, so that the definitions need not think of overflow.
typedef __int128 number;

int host_id(void);
int host_width(void);
int host_size(void);
void host_barrier(void);

BUILT_IN size_t get_local_id(uint axis) { return axis ? host_id() / host_width() : host_id() % host_width(); }
BUILT_IN size_t get_global_id(uint axis) { return get_local_id(axis); }
BUILT_IN size_t get_local_size(uint axis) { return axis ? host_size() / host_width() : host_width(); }
BUILT_IN void barrier(cl_mem_fence_flags flags) { host_barrier(); }

// Work-items change places only at barriers.
#define ATOMIC_IN(space, name, value) \
    BUILT_IN uint name(volatile space uint *p, uint b) { uint a = *p; *p = value; return a; }
#define ATOMIC(name, value) ATOMIC_IN(global, name, value) ATOMIC_IN(local, name, value)
ATOMIC(atomic_add, a + b)
ATOMIC(atomic_sub, a - b)
ATOMIC(atomic_xor, a ^ b)
ATOMIC(atomic_or, a | b)
ATOMIC(atomic_min, a < b ? a : b)
ATOMIC(atomic_max, a > b ? a : b)

#define VECTOR_ACCESSES_IN(space, T, N) \
    BUILT_IN T##N vload##N(size_t offset, const space T *p) { \
        T##N v; \
        for (int i = 0; i < N; i++) v[i] = p[offset * N + i]; \
        return v; \
    } \
    BUILT_IN void vstore##N(T##N v, size_t offset, space T *p) { \
        for (int i = 0; i < N; i++) p[offset * N + i] = v[i]; \
    }
#define VECTOR_ACCESSES(T, N) VECTOR_ACCESSES_IN(generic, T, N)

static number unsigned_of(number a, int bits) { return a & (((number)1 << bits) - 1); }

static number saturate(number a, number least, number most) {
    return a < least ? least : a > most ? most : a;
}

static number saturate_real(double a, number least, number most) {
    return a != a ? 0 : a <= (double)least ? least : a >= (double)most ? most : (number)a;
}

static number multiply_add(number a, number b, number c, number least, number most) {
    // Only a product of two `ulong`s can be too large for a number.
    if (a > 0 && b > ((number)1 << 100) / a) return most;
    return saturate(a * b + c, least, most);
}

static int ones(number a) { return a ? (a & 1) + ones(a >> 1) : 0; }
static int length_of(number a) { return a ? 1 + length_of(a >> 1) : 0; }

// The sign of `rounded - exact`.
static BUILT_IN int excess(double rounded, double exact) { return (rounded > exact) - (rounded < exact); }
static BUILT_IN int excess(double rounded, number exact) {
    if (__builtin_isinf(rounded)) return rounded > 0 ? 1 : -1;
    return ((number)rounded > exact) - ((number)rounded < exact);
}

// What to add to the bits of the nearest float, to round in `direction` instead: 1 is up, -1 is
// down and 0 is towards zero.
static int correction(int excess, bool is_negative, int direction) {
    int outwards = is_negative ? -1 : 1;
    if (direction == 0) direction = -outwards;
    return excess == -direction ? direction * outwards : 0;
}

global number offered[MAX_GROUP_SIZE];

static void offer(number a) {
    host_barrier();
    offered[host_id()] = a;
    host_barrier();
}

static number take(number a, int lane) {
    offer(a);
    return offered[host_id() / SUB_GROUP_SIZE * SUB_GROUP_SIZE + lane];
}

enum { ADD, MIN, MAX };

// Over the work-items below `end` in the caller's group of `size`.
static number fold(number a, int size, int end, int operation, number least, number most) {
    offer(a);
    int first = host_id() / size * size;
    number r = operation == ADD ? 0 : operation == MIN ? most : least;
    for (int i = first; i < end && i < first + size; i++) {
        number x = offered[i];
        r = operation == ADD ? r + x : (operation == MIN) == (x < r) ? x : r;
    }
    return r;
}
