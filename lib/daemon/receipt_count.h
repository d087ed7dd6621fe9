/* How many receipts the API server stores. The fleet holds only the open ones, so this asks. */
#pragma once

#include "kube/client.h"

struct evbuffer;

/* All zeroes is one that has not asked yet. It must outlive the client that it asks through. */
struct receipt_count {
    struct receipt_kind_count {
        struct kube_call *call;
        duration_ms fresh_until; /* monotonic */
        int64_t stored;
        bool known;
    } kinds[2];
};

/* Writes the last counts as a metric, and asks again for those that are a minute old. So a replica
 * that nobody scrapes asks nothing. */
void receipt_count_write(struct evbuffer *out, struct receipt_count *count,
                         struct kube_client *client);
