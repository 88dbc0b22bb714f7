// Where the stencil formula's results lie: the first point along each axis, then weights, then derivatives.
#define WEIGHT(axis, point) (3 + (axis) * ORDER + (point))
#define DERIVATIVE(axis, point) (3 + (3 + (axis)) * ORDER + (point))

DEVICE int grid_point(float first, int point, int size) {
    int index = (int)first + point;
    return index >= size ? index - size : index;
}

// values[point], or 0 past the last. Indexing with a variable would take the values out of registers.
DEVICE float at_point(PRIVATE const float* values, int point) {
    float value = 0.0f;
    UNROLL
    for (int each = 0; each < ORDER; each++) value = each == point ? values[each] : value;
    return value;
}
