// Runs a kernel one group at a time, with a fiber for each thread. A thread runs until it meets a barrier or shuffle,
// and goes on when all the threads concerned wait at that same one. Anything else is reported as divergence.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

namespace {

constexpr unsigned MOST_THREADS = 1024, STACK_BYTES = 256 * 1024;

enum State { READY, AT_WARP, AT_GROUP, DONE };
const char* const DOING[] = {"is running", "waits for its warp", "waits for its group", "has returned"};

struct Fiber {
    jmp_buf resume;  // swapcontext would make a system call at each switch
    State state;
    int line;
    unsigned word;
};

struct Triple {
    unsigned x, y, z;
};

Fiber fibers[MOST_THREADS];
unsigned started, current, lanes, exchanged[MOST_THREADS];
Triple group;
jmp_buf scheduler;
void (*entry)(void**);
void** arguments;
char report[200];

void pause(State state, int line) {
    fibers[current].state = state, fibers[current].line = line;
    if (!_setjmp(fibers[current].resume)) _longjmp(scheduler, 1);
}

void work() {
    for (;;) pause(DONE, 0), entry(arguments);
}

void start_fiber() {
    static char* stacks = (char*)malloc((size_t)MOST_THREADS * STACK_BYTES);
    ucontext_t context;
    getcontext(&context);
    current = started++;
    context.uc_stack.ss_sp = stacks + (size_t)current * STACK_BYTES;
    context.uc_stack.ss_size = STACK_BYTES - current % 64 * 320;  // staggered, or all would share a few cache sets
    makecontext(&context, work, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) void resume(unsigned thread) {
    current = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread].resume, 1);
}

bool agree(unsigned first, unsigned end) {
    for (unsigned thread = first; thread < end; thread++) {
        const Fiber &one = fibers[first], &other = fibers[thread];
        if (one.state == other.state && one.line == other.line) continue;
        snprintf(report, sizeof report, "divergent barrier in group %u: thread %u %s (line %d), thread %u %s (line %d)",
                 group.x, first, DOING[one.state], one.line, thread, DOING[other.state], other.line);
        return false;
    }
    return true;
}

// Each warp goes as far as it can before the next starts, so that a missing barrier gives wrong results.
bool run_group(unsigned threads) {
    do {
        for (unsigned first = 0; first < threads; first += lanes) {
            unsigned end = first + lanes < threads ? first + lanes : threads;
            do {
                for (unsigned thread = first; thread < end; thread++) resume(thread);
                if (!agree(first, end)) return false;
                for (unsigned thread = first; thread < end; thread++) exchanged[thread - first] = fibers[thread].word;
            } while (fibers[first].state == AT_WARP);
        }
        if (!agree(0, threads)) return false;
    } while (fibers[0].state == AT_GROUP);
    return true;
}

}  // namespace

extern "C" {

unsigned emulated_thread() { return current; }
unsigned emulated_lanes() { return lanes; }
Triple emulated_group() { return group; }
void emulated_group_barrier(int line) { pause(AT_GROUP, line); }

const unsigned* emulated_exchange(unsigned word, int line) {
    fibers[current].word = word;
    pause(AT_WARP, line);
    return exchanged;
}

// Returns what went wrong, or null.
const char* emulated_launch(void (*kernel)(void**), void** given, unsigned groups, unsigned replicas, unsigned threads,
                            unsigned width, char* memory, long memory_size) {
    if (threads > MOST_THREADS) return "too many threads in a group";
    while (started < threads) start_fiber();
    entry = kernel, arguments = given, lanes = width;
    for (group.y = 0; group.y < replicas; group.y++) {
        for (group.x = 0; group.x < groups; group.x++) {
            if (memory_size) memset(memory, 0xff, memory_size);  // NaN
            if (run_group(threads)) continue;
            started = 0;  // they are stuck inside this kernel
            return report;
        }
    }
    return nullptr;
}
}
