#include "daemon/receipt_count.h"

#include "control/kinds.h"
#include "http/prometheus.h"
#include "kube/list.h"

/* After a failure the last count stands, so that an alert does not end while etcd is in trouble. */
static void on_counted(void *context, const struct kube_result *result)
{
    struct receipt_kind_count *count = context;

    count->call = NULL;
    if (result->outcome != KUBE_OK)
        return;
    count->stored = kube_list_total(result->body);
    count->known = true;
}

void receipt_count_write(struct evbuffer *out, struct receipt_count *count,
                         struct kube_client *client)
{
    static const enum fleet_kind kinds[COUNT_OF(count->kinds)] = {FLEET_START_RECEIPT,
                                                                  FLEET_RECLAIM_RECEIPT};
    struct metric metric =
        metric_begin(out, "reclaimd_stored_receipts", "Receipts in etcd, open and finished.");

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct kube_kind *kind = &control_kinds[kinds[i]].kube;
        struct receipt_kind_count *each = &count->kinds[i];

        if (each->known)
            SAMPLE(metric, each->stored, "kind", kind->name);
        if (each->call || time_monotonic() < each->fresh_until)
            continue;
        each->fresh_until = time_monotonic() + MINUTE_MS;
        each->call = kube_send(client, &(struct kube_request){.verb = KUBE_COUNT, .kind = kind},
                               on_counted, each);
    }
}
