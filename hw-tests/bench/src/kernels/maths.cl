// Single-precision arithmetic and the built-in functions, at full accuracy.

// A logistic curve that is close to the normal distribution.
float normal(float x) { return 1 / (1 + exp(-x * (1.5976f + 0.070566f * x * x))); }

kernel void option_price(global float *calls, global const float *spots, global const float *strikes, global const float *years) {
    size_t i = get_global_id(0);
    float spot = 1 + spots[i], strike = 1 + strikes[i], time = 0.25f + years[i];
    float rate = 0.03125f, volatility = 0.25f, wobble = volatility * sqrt(time);
    float d = (log(spot / strike) + (rate + volatility * volatility / 2) * time) / wobble;
    calls[i] = spot * normal(d) - strike * exp(-rate * time) * normal(d - wobble);
}

kernel void waves(global float *heights, global const float *places, int harmonics) {
    float x = places[get_global_id(0)], height = 0;
    for (int n = 1; n <= harmonics; n++) height += (sin(n * x) + cos(2 * n * x)) / n;
    heights[get_global_id(0)] = tanh(height) + pow(1 + x, 1.5f) + atan2(x, 0.5f);
}

// A group of 128 for each row. The result is scaled so that its mean is 1.
kernel void softmax(global float *out, global const float *in, int width) {
    local float partial[128];
    int me = get_local_id(0);
    size_t row = get_group_id(0) * width;
    float sum = 0;
    for (int i = me; i < width; i += 128) sum += exp(4 * in[row + i]);
    partial[me] = sum;
    for (int reach = 64; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) partial[me] += partial[me + reach];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = me; i < width; i += 128) out[row + i] = exp(4 * in[row + i]) * width / partial[0];
}

kernel void polynomial(global float4 *out, global const float4 *in, int degree) {
    float4 x = 0.75f * in[get_global_id(0)], value = 0;
    for (int power = 0; power < degree; power++) value = mad(value, x, 1);
    out[get_global_id(0)] = value;
}
