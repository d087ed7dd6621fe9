/* Prometheus' text format: a metric is the samples under one name. */
#pragma once

#include "base/quantity.h"

struct evbuffer;

struct metric {
    struct evbuffer *out;
    const char *name;
};

/* Both write a heading. The second takes a name that ends in _total for a counter's, and any other
 * for a gauge's. */
void metric_describe(struct evbuffer *out, const char *name, const char *help, const char *type);
struct metric metric_begin(struct evbuffer *out, const char *name, const char *help);

/* `labels` are names and values in turn, up to a NULL. */
void metric_add(struct metric metric, double value, const char *const *labels);

#define SAMPLE(metric, value, ...) \
    metric_add(metric, (double)(value), (const char *const[]){__VA_ARGS__ __VA_OPT__(, ) NULL})

/* A whole metric that has one sample and no labels. */
#define METRIC(out, name, value, help) SAMPLE(metric_begin(out, name, help), value)

static inline double metric_units(quantity_milli quantity)
{
    return (double)quantity / (double)QUANTITY_UNIT;
}
