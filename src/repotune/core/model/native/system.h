/* What threads.c needs of each operating system. */
#pragma once
#include <stdint.h>

static void help(int number);

#ifdef _WIN32
#include <windows.h>

typedef SRWLOCK Lock;
typedef CONDITION_VARIABLE Condition;
#define NEW_LOCK SRWLOCK_INIT
#define NEW_CONDITION CONDITION_VARIABLE_INIT

static void acquire(Lock *lock) { AcquireSRWLockExclusive(lock); }
static void release(Lock *lock) { ReleaseSRWLockExclusive(lock); }
static void sleep_on(Condition *condition, Lock *lock) { SleepConditionVariableSRW(condition, lock, INFINITE, 0); }
static void wake_all(Condition *condition) { WakeAllConditionVariable(condition); }
static void in_a_forked_child(void (*function)(void)) {}

static int64_t microseconds(void) {
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return count.QuadPart * (1e6 / frequency.QuadPart);
}

static DWORD WINAPI enter(void *number) {
    help((intptr_t)number);
    return 0;
}

static void start_helper(int number) {
    HANDLE thread =
        CreateThread(NULL, STACK_BYTES, enter, (void *)(intptr_t)number, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread) CloseHandle(thread);
}

static void keep_to(const int32_t *cpus, int count) {
    DWORD_PTR mask = 0;
    for (int i = 0; i < count; i++) mask |= cpus[i] < 64 ? (DWORD_PTR)1 << cpus[i] : 0;
    if (mask) SetThreadAffinityMask(GetCurrentThread(), mask);
}

#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

typedef pthread_mutex_t Lock;
typedef pthread_cond_t Condition;
#define NEW_LOCK PTHREAD_MUTEX_INITIALIZER
#define NEW_CONDITION PTHREAD_COND_INITIALIZER

static void acquire(Lock *lock) { pthread_mutex_lock(lock); }
static void release(Lock *lock) { pthread_mutex_unlock(lock); }
static void sleep_on(Condition *condition, Lock *lock) { pthread_cond_wait(condition, lock); }
static void wake_all(Condition *condition) { pthread_cond_broadcast(condition); }
static void in_a_forked_child(void (*function)(void)) { pthread_atfork(NULL, NULL, function); }

static int64_t microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

static void *enter(void *number) {
    sigset_t all_signals; /* are left to Python, which would not notice one that came here */
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, NULL);
    help((intptr_t)number);
    return NULL;
}

static void start_helper(int number) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_create(&thread, &attributes, enter, (void *)(intptr_t)number);
    pthread_attr_destroy(&attributes);
}

static void keep_to(const int32_t *cpus, int count) {
#ifdef __APPLE__ /* macOS lets no thread choose its cores, and gives the fast ones to work that a user waits for */
    pthread_set_qos_class_self_np(QOS_CLASS_USER_INITIATED, 0);
#elif defined __linux__
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int i = 0; i < count; i++) CPU_SET(cpus[i], &set);
    if (count) sched_setaffinity(0, sizeof set, &set);
#endif
}

#endif
