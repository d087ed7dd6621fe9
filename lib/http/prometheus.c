#include "http/prometheus.h"

#include "base/text.h"

#include <event2/buffer.h>

void metric_describe(struct evbuffer *out, const char *name, const char *help, const char *type)
{
    evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

struct metric metric_begin(struct evbuffer *out, const char *name, const char *help)
{
    metric_describe(out, name, help, text_ends_with(name, "_total") ? "counter" : "gauge");
    return (struct metric){out, name};
}

static void add_escaped(struct evbuffer *out, const char *text)
{
    AUTO_FREE char *printable = text_printable(text, 512);

    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            evbuffer_add(out, "\\", 1);
        evbuffer_add(out, at, 1);
    }
}

void metric_add(struct metric metric, double value, const char *const *labels)
{
    evbuffer_add_printf(metric.out, "%s", metric.name);
    for (size_t i = 0; labels[i]; i += 2) {
        evbuffer_add_printf(metric.out, "%c%s=\"", i ? ',' : '{', labels[i]);
        add_escaped(metric.out, labels[i + 1]);
        evbuffer_add(metric.out, "\"", 1);
    }
    evbuffer_add_printf(metric.out, "%s %.15g\n", labels[0] ? "}" : "", value);
}
