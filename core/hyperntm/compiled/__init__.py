"""Building blocks of compiled code: JIT and its cache, SIMD vectors, math, random numbers."""
