/* Loops whose steps are shared out among threads. threads.c says how. */
#pragma once
#include <stdint.h>

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

#define MAX_THREADS 256

/* Runs `function` on `threads` threads of another library, and waits for them. */
typedef void (*Fork)(void (*function)(void *), void *argument, unsigned threads, unsigned flags);

/* The threads that a call may use, the caller among them. They are the kernel's own unless there is a `fork`. */
typedef struct {
    int32_t threads;
    Fork fork;
} Team;

/* Takes the steps from `first` up to `last`. `thread` is below the team's size, so it can choose a scratch buffer. */
typedef void (*Task)(const void *job, int first, int last, int thread);

/* Has `task` take `count` steps, at most `grain` at a time, and returns once all are taken. */
void parallel(const Team *team, int count, int grain, Task task, const void *job);
