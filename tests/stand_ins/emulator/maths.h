// The functions that CUDA and Metal share, for floats alone: any other argument is an error, not a conversion.
#pragma once

#ifdef __OPENCL_CPP_VERSION__
#define BODY(...) ;
#else
#define BODY(...) { return __VA_ARGS__; }
#endif
#define FLOAT_FUNCTION(name, parameters, ...) \
    inline float name parameters BODY(__builtin_##name##f(__VA_ARGS__)) \
    template <class... Others> void name(Others...) = delete;

FLOAT_FUNCTION(fabs, (float x), x)
FLOAT_FUNCTION(rint, (float x), x)
FLOAT_FUNCTION(floor, (float x), x)
FLOAT_FUNCTION(sqrt, (float x), x)
FLOAT_FUNCTION(exp, (float x), x)
FLOAT_FUNCTION(log, (float x), x)
FLOAT_FUNCTION(sin, (float x), x)
FLOAT_FUNCTION(cos, (float x), x)
FLOAT_FUNCTION(atan2, (float y, float x), y, x)
FLOAT_FUNCTION(fmin, (float a, float b), a, b)
FLOAT_FUNCTION(fmax, (float a, float b), a, b)
FLOAT_FUNCTION(fma, (float a, float b, float c), a, b, c)

template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
