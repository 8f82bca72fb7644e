double ulp(double exact)
{
    return ldexp(1.0, clamp(ilogb(exact), -126, 127) - 23);
}

// Infinite for a wrong NaN, infinity or sign of zero.
float error_in(double unit, float found, double exact)
{
    if (isnan(found) || isnan(exact))
        return isnan(found) && isnan(exact) ? 0 : INFINITY;
    if (isinf((float)exact) && found == (float)exact)
        return 0;
    if (isinf(exact) || (exact == 0 && found == 0 && signbit(found) != signbit(exact)))
        return INFINITY;
    return fabs(clamp((double)found, -0x1p128, 0x1p128) - exact) / unit;
}

// An exponent that puts a power of x anywhere in the range of floats.
float exponent_for(float x)
{
    int noise = as_int(x) * 0x9e3779b1u;
    return noise * (150.0f / 0x1p31f) / log2(fabs(x));
}

// Leaves the largest error in the high word of `worst`, and its argument in the low one.
#define SWEEP(name, found, exact, unit, applies)                                       \
    kernel void name(global ulong *worst, uint stride, uint rounds)                    \
    {                                                                                  \
        ulong largest = 0;                                                             \
        for (uint round = 0; round < rounds; round++) {                                \
            uint bits = ((uint)get_global_id(0) * rounds + round) * stride;            \
            float x = as_float(bits), y = exponent_for(x);                             \
            int n = convert_int_sat(y);                                                \
            double X = x, Y = y, value = exact;                                        \
            float error = error_in(unit, found, value);                                \
            largest = max(largest, applies ? upsample(as_uint(error), bits) : 0);      \
        }                                                                              \
        worst[get_global_id(0)] = largest;                                             \
    }
