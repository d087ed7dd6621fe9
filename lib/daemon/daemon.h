/* The controller: it stands for election, and while it leads it watches, plans and writes. */
#pragma once

#include "kube/config.h"

struct daemon_options {
    const struct kube_config *config;
    const char *ns;                          /* of its Lease and its policies */
    const char *kueue_ns, *kueue_config_map; /* NULL for where Kueue puts them */
    const char *identity;                    /* no other running instance may have it */
    const char *host;                        /* to serve probes and metrics on; NULL for nowhere */
    unsigned short port;
};

/* Runs until SIGTERM or SIGINT, and returns true; or until it cannot go on. */
bool daemon_run(const struct daemon_options *options, struct error *error);
