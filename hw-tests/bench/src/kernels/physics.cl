// Simulations, with structures, vectors and constant tables.

constant int2 directions[9] = {{0, 0}, {1, 0}, {0, 1}, {-1, 0}, {0, -1}, {1, 1}, {-1, 1}, {-1, -1}, {1, -1}};
constant float weights[9] = {4 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 36.f, 1 / 36.f, 1 / 36.f, 1 / 36.f};

// One step of a lattice Boltzmann fluid on a torus.
kernel void fluid(global float *next, global const float *now, int side, float relaxation) {
    int x = get_global_id(0), y = get_global_id(1);
    float flows[9], density = 0;
    float2 velocity = 0;
    for (int k = 0; k < 9; k++) {
        int2 from = ((int2)(x, y) - directions[k] + side) % side;
        flows[k] = now[(k * side + from.y) * side + from.x];
        density += flows[k];
        velocity += flows[k] * convert_float2(directions[k]);
    }
    velocity /= density;
    for (int k = 0; k < 9; k++) {
        float along = dot(velocity, convert_float2(directions[k]));
        float settled = weights[k] * density * (1 + 3 * along + 4.5f * along * along - 1.5f * dot(velocity, velocity));
        next[(k * side + y) * side + x] = flows[k] + relaxation * (settled - flows[k]);
    }
}

typedef struct {
    float3 origin, direction;
} Ray;

// How far the ray runs inside a sphere, squared so that a graze changes the result smoothly.
float crossing(const Ray *ray, float4 sphere) {
    float3 centre = sphere.xyz - ray->origin;
    float along = dot(centre, ray->direction), radius = 0.125f * sphere.w;
    float3 miss = centre - along * ray->direction;
    float reach = radius * radius - dot(miss, miss);
    if (reach <= 0) return 0;
    return 4 * reach / length(centre);
}

kernel void fog(global float *light, global const float4 *spheres, int count) {
    float2 pixel = (float2)(get_global_id(0), get_global_id(1)) / get_global_size(0);
    Ray ray = {(float3)(0.5f, 0.5f, -1), normalize((float3)(pixel - 0.5f, 1.5f))};
    float depth = 0;
    for (int i = 0; i < count; i++) depth += crossing(&ray, spheres[i]);
    light[get_global_id(1) * get_global_size(0) + get_global_id(0)] = exp(-depth);
}

typedef struct {
    ulong state;
} Generator;

// Over 0, and up to 1.
float draw(Generator *generator) {
    generator->state = generator->state * 6364136223846793005ul + 1442695040888963407ul;
    return ((uint)(generator->state >> 40) + 1) * 0x1p-24f;
}

// The mean of a price that takes normally distributed steps.
kernel void random_walk(global float *means, global const uint *seeds, int steps) {
    Generator generator = {seeds[get_global_id(0)]};
    float price = 1, sum = 0;
    for (int step = 0; step < steps; step++) {
        float radius = sqrt(-2 * log(draw(&generator)));
        price *= exp(0.015625f * radius * cospi(2 * draw(&generator)));
        sum += price;
    }
    means[get_global_id(0)] = sum / steps;
}
