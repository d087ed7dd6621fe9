/* Running totals, for the metrics. All zeroes is an empty set. */
#pragma once

#include "base/list.h"

#include <stdint.h>

struct control_count {
    char *first, *second; /* its two labels */
    uint64_t total;
};
typedef LIST(struct control_count) control_count_list;

#define CONTROL_BUCKETS 12

/* The upper bound of each bucket, in seconds. */
extern const double control_bounds[CONTROL_BUCKETS];

struct control_histogram {
    uint64_t within[CONTROL_BUCKETS]; /* cumulative */
    uint64_t count;
    double sum;
};

struct control_counts {
    struct control_histogram gate;   /* see stopwatch.h */
    control_count_list writes;       /* by action and outcome */
    control_count_list transitions;  /* by cohort and reason */
    control_count_list evictions;    /* by cohort and cause */
    control_count_list kept, missed; /* promises, by cohort and class */
};

void control_count(control_count_list *list, const char *first, const char *second);
void control_observe(struct control_histogram *histogram, double seconds);
void control_counts_clear(struct control_counts *counts);
