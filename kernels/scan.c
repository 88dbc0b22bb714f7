// Sorting, steps 2 and 3: a warp turns a row of counts into starts, and clears the counts. The row's last count
// is 0, so its last start is the total, which also goes to `totals`, rounded up to whole clusters.

DEVICE void scan(Place here, GLOBAL int* counts, int rows, int length, GLOBAL int* starts, GLOBAL int* totals) {
    int row = warp_of(here), running = 0;
    if (may_leave(row >= rows)) return;
    for (int first = 0; first < length; first += LANES) {
        int index = first + lane_of(here), at = row * length + index;
        Count count = scan_lanes(here, index < length ? counts[at] : 0);
        if (index < length) {
            starts[at] = running + count.before;
            counts[at] = 0;
        }
        running += count.total;
    }
    if (lane_of(here) == 0) totals[row] = (running + CLUSTER - 1) / CLUSTER * CLUSTER;
}
