/* Keeps a failure that repeats out of the log. All zeroes means no trouble. Private to lib/kube. */
#pragma once

#include "base/digest.h"

#include <stdbool.h>

struct kube_log_throttle {
    struct digest_text last;
};

/* Notes a failure. True if it differs from the last in more than its numbers. */
bool kube_log_throttle_is_new(struct kube_log_throttle *throttle, const char *message);

/* True if there was trouble until now. */
bool kube_log_throttle_end(struct kube_log_throttle *throttle);
