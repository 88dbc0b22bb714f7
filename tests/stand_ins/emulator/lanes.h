// What an emulated kernel may ask of the scheduler in lanes.cpp. `line` tells one barrier from another.
#pragma once

struct Triple {
    unsigned x, y, z;
};

extern "C" {
unsigned emulated_thread();  // within its group
Triple emulated_group();
void emulated_group_barrier(int line);
const unsigned* emulated_exchange(unsigned word, int line);  // waits for the warp, and returns each lane's word
unsigned emulated_lanes();
}

#ifdef __OPENCL_CPP_VERSION__  // only the syntax is checked
template <class T> T emulated_shuffle(T value, unsigned lane, int line);
unsigned long emulated_ballot(bool condition, int line);
#else

// All of a kernel's group memory lies in one section, so that it can be measured, and spoilt before each group.
#define GROUP_MEMORY static __attribute__((section("group_memory")))
extern "C" __attribute__((weak, visibility("hidden"))) char __start_group_memory[], __stop_group_memory[];
extern "C" char* emulated_memory_start() { return __start_group_memory; }
extern "C" long emulated_memory_size() { return __stop_group_memory - __start_group_memory; }

template <class T> T emulated_shuffle(T value, unsigned lane, int line) {
    return __builtin_bit_cast(T, emulated_exchange(__builtin_bit_cast(unsigned, value), line)[lane % emulated_lanes()]);
}

static inline unsigned long emulated_ballot(bool condition, int line) {
    const unsigned* words = emulated_exchange(condition, line);
    unsigned long bits = 0;
    for (unsigned lane = 0, lanes = emulated_lanes(); lane < lanes; lane++) bits |= (unsigned long)words[lane] << lane;
    return bits;
}

#endif
