/* One caller of a window, as python_loop in traffic.py is, but without Python's lock. native_loop.py calls it. */
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

typedef struct {
    void *session, *options, *input_names, *inputs;
    size_t input_count;
    void *output_names;
    size_t output_count;
} Request;

typedef void *Run(void *, void *, void *, void *, size_t, void *, size_t, void **);
typedef void Release(void *);

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * (int64_t)1000000000 + time.tv_nsec;
}

/* Gives ORT's status. The outputs of the last request are left in `outputs`, and its number in `last`. */
void *serve(Run *run, Release *release, const Request *requests, void **outputs, int64_t *last, int64_t count,
            int64_t origin, int64_t free, int64_t *next, const int64_t *due, const int64_t *calls, int64_t *frees,
            int64_t *started, int64_t *ended) {
    for (int64_t number; (number = __atomic_fetch_add(next, 1, __ATOMIC_RELAXED)) < count;) {
        const Request *request = &requests[calls[number]];
        struct timespec until = {(origin + due[number]) / 1000000000, (origin + due[number]) % 1000000000};
        while (due[number] > free && clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
        }
        frees[number] = free;
        started[number] = now() - origin;
        for (size_t output = 0; output < request->output_count; output++) {
            release(outputs[output]);
            outputs[output] = NULL;
        }
        void *status = run(request->session, request->options, request->input_names, request->inputs,
                           request->input_count, request->output_names, request->output_count, outputs);
        ended[number] = free = now() - origin;
        *last = number;
        if (status)
            return status;
    }
    return NULL;
}
