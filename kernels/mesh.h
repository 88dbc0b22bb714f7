// Where the stencil formula's results lie: the first point along each axis, then weights, then slopes.
#define WEIGHT(axis, point) (3 + (axis) * ORDER + (point))
#define SLOPE(axis, point) (3 + (3 + (axis)) * ORDER + (point))

DEVICE int grid_point(float first, int point, int size) {
    int index = (int)first + point;
    return index >= size ? index - size : index;
}
