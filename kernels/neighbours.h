// Atoms are sorted into columns along x, and each column is padded to whole clusters of slots.
// A cluster's list holds single neighbours, each a slot and a periodic shift in one word. A neighbour with
// exclusions also has a mask: for the cluster's atom i, bit i says "excluded" and bit 16 + i "not this list's pair".

#define EMPTY (-1)       // the atom of a slot that only pads a cluster
#define FAR (-10000.0f)  // nm, where such a slot lies

// NaN lands in cell 0, so that a blow-up cannot lead a kernel out of bounds.
DEVICE int cell_at(float coordinate, float scale, int cells) {
    return (int)fmin(fmax(coordinate * scale, 0.0f), (float)(cells - 1));
}

DEVICE int make_entry(int slot, int a, int b, int c) { return (int)((uint)slot << 8) | (a + 4) << 5 | (b + 4) << 2 | c; }
DEVICE int entry_slot(int entry) { return (int)((uint)entry >> 8); }

DEVICE float4 entry_position(GLOBAL const float4* sorted, GLOBAL const float4* box, int entry) {
    float a = (float)((entry >> 5 & 7) - 4), b = (float)((entry >> 2 & 7) - 4), c = (float)(entry & 3);
    float4 position = sorted[entry_slot(entry)];
    position.x += fma(a, box[0].x, fma(b, box[1].x, c * box[2].x));
    position.y += fma(b, box[1].y, c * box[2].y);
    position.z += c * box[2].z;
    return position;
}

DEVICE float square(float x, float y, float z) { return fma(x, x, fma(y, y, z * z)); }
