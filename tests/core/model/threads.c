/* Runs many small loops from two callers at once, and fails unless each step is taken exactly once. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "threads.h"

#define MOST_STEPS 40
#define MOST_THREADS 5

typedef struct {
    int *taken, *by_thread;
} Counts;

static void count_steps(const void *job, int first, int last, int thread) {
    const Counts *counts = job;
    for (int step = first; step < last; step++) counts->taken[step]++, counts->by_thread[thread]++;
    if (first == 7) usleep(300); /* so that the others have to sleep for it */
}

static void *call(void *helped) {
    for (int round = 0; round < 1500; round++) {
        int taken[MOST_STEPS] = {0}, by_thread[MOST_THREADS] = {0}, steps = round % MOST_STEPS;
        Team team = {1 + round % 7 % MOST_THREADS};
        parallel(&team, steps, 1 + round % 3, count_steps, &(Counts){taken, by_thread});
        for (int step = 0; step < MOST_STEPS; step++)
            if (taken[step] != (step < steps)) abort();
        for (int thread = 1; thread < MOST_THREADS; thread++) {
            if (thread >= team.threads && by_thread[thread]) abort();
            *(int *)helped += by_thread[thread];
        }
    }
    return NULL;
}

int main(void) {
    int helped[2] = {0};
    pthread_t other;
    pthread_create(&other, NULL, call, helped + 1);
    call(helped);
    pthread_join(other, NULL);
    return !(helped[0] + helped[1]);
}
