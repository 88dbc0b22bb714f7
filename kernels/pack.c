// Copy positions and charges into slot order, so that neighbours lie side by side in memory.
#include "neighbours.h"

DEVICE void pack(Place here, GLOBAL const float4* positions, GLOBAL const int* slot_atoms, int slots,
                 GLOBAL float4* sorted) {
    int slot = thread_of(here);
    if (slot >= slots) return;
    float4 position = make_float4(FAR, FAR, FAR, 0.0f);
    if (slot_atoms[slot] != EMPTY) position = positions[slot_atoms[slot]];
    sorted[slot] = position;
}
