#!/usr/bin/env python3
"""Prints coefficients.rs: minimax polynomials by the Remez exchange. Needs mpmath."""

from mpmath import asin, atan, atanh, cos, erf, erfc, exp, log, lu_solve, matrix, mp, mpf, pi, sin, sinh, sqrt, tanh

mp.prec = 200
SAMPLES = 600
WORDS = 37


def odd(f):
    """P and its weight in f(x) = x + x t P(t), with t = x^2."""
    return lambda t: ((f(sqrt(t)) / sqrt(t) - 1) / t, t * sqrt(t) / f(sqrt(t)))


def cosine(t):
    return (cos(sqrt(t)) - 1 + t / 2) / t**2, t**2 / cos(sqrt(t))


def exponential(x):
    return (exp(x) - 1 - x) / x**2, x**2 / (exp(x) - 1)


def logarithm(x):
    return (log(1 + x) - x) / x**2, x**2 / log(1 + x)


def atanh_tail(t):
    value, weight = odd(atanh)(t)
    return (value - mpf(1) / 3) / t, weight * t


def error_function(t):
    ratio = erf(sqrt(t)) / sqrt(t)
    return (ratio - 1, 1 / ratio)


def scaled_complement(q):
    x = 4 * (1 + q) / (1 - q)
    value = erfc(x) * exp(x * x) * (1 + 2 * x)
    return (value, 1 / value)


def complement_logarithm(x):
    return (log(erfc(x), 2), log(2) * erfc(x) / erf(x))


# The form, the function, the interval, and the terms for single and for double precision.
FITS = {
    "EXP": ("exp x = 1 + x + x^2 P(x)", exponential, (-0.3475, 0.3475), 5, 10),
    "LOG": ("log(1 + x) = x + x^2 P(x)", logarithm, (-0.2930, 0.4143), 9, 0),
    "ATANH": ("atanh x = x + x^3 P(x^2)", odd(atanh), (0, 0.02945), 3, 7),
    "ATANH_TAIL": ("atanh x = x + x^3 / 3 + x^5 P(x^2)", atanh_tail, (0, 0.02945), 0, 7),
    "SIN": ("sin x = x + x^3 P(x^2)", odd(sin), (0, 0.64), 3, 6),
    "COS": ("cos x = 1 - x^2 / 2 + x^4 P(x^2)", cosine, (0, 0.64), 3, 6),
    "ASIN": ("asin x = x + x^3 P(x^2)", odd(asin), (0, 0.3137), 6, 14),
    "ATAN": ("atan x = x + x^3 P(x^2)", odd(atan), (0, 1), 8, 19),
    "SINH": ("sinh x = x + x^3 P(x^2)", odd(sinh), (0, 1), 3, 7),
    "TANH": ("tanh x = x + x^3 P(x^2)", odd(tanh), (0, 0.3907), 5, 11),
    "ERF": ("erf x = x + x P(x^2)", error_function, (0, 1), 6, 12),
    "ERFC": ("erfc x = exp(-x^2) P((x - 4) / (x + 4)) / (1 + 2 x)", scaled_complement, (-1, 0.7461), 11, 22),
    "ERFC_LOG2": ("erf x = 1 - 2^P(x)", complement_logarithm, (1, 4), 7, 0),
}


def remez(function, interval, terms):
    """The coefficients from the lowest power up, and the largest relative error."""
    low, high = map(mpf, interval)
    grid = [(low + high) / 2 - (high - low) / 2 * cos(pi * (i + 0.5) / SAMPLES) for i in range(SAMPLES)]
    grid = [(x, value, abs(weight)) for x in grid for value, weight in [function(x)]]
    nodes = [grid[(i + 1) * (SAMPLES - 1) // (terms + 1)] for i in range(terms + 1)]
    for _ in range(12):
        rows = [[x**k for k in range(terms)] + [(-1) ** i / weight] for i, (x, _, weight) in enumerate(nodes)]
        coefficients = list(lu_solve(matrix(rows), matrix([value for _, value, _ in nodes])))[:terms]
        errors = [(mp.polyval(coefficients[::-1], x) - value) * weight for x, value, weight in grid]
        peaks = []
        for error, point in zip(errors, grid):
            if not peaks or (error > 0) != (peaks[-1][0] > 0):
                peaks.append((error, point))
            elif abs(error) > abs(peaks[-1][0]):
                peaks[-1] = (error, point)
        nodes = [point for _, point in peaks[-terms - 1 :]]
    return coefficients, max(map(abs, errors))


print("//! Written by `fit.py`. Each polynomial starts at its lowest power.\n")
print("use super::number::Polynomial;")
for name, (form, function, interval, *terms) in FITS.items():
    print(f"\n/// `{form}`, for an argument of `P` from {interval[0]} to {interval[1]}.")
    print(f"pub const {name}: Polynomial = Polynomial {{")
    for field, count, digits in zip(["single", "double"], terms, [9, 17]):
        coefficients, error = remez(function, interval, count) if count else ([], 0)
        if count:
            print(f"    // Relative error 2^{float(log(error, 2)):.1f}.")
        numbers = (repr(float(f"{float(c):.{digits}g}")) for c in coefficients)
        print(f"    {field}: &[{', '.join(numbers)}],")
    print("};")

with mp.workprec(32 * WORDS + 64):
    bits = int(2 / pi * 2 ** (32 * WORDS))
words = (f"{bits >> 32 * i & 0xFFFFFFFF:#011_x}" for i in reversed(range(WORDS)))
print(f"\n/// The fraction of 2 / pi, from its first bit.\npub const TWO_OVER_PI: [u32; {WORDS}] = [{', '.join(words)}];")
