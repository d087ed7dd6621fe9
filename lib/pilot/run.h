/* A pilot in a cluster: creating its Jobs, showing how they fare, and leaving none behind.
 *
 * While a run is open, SIGINT, SIGTERM and SIGHUP only end it early, so that it can clean up. A
 * second one ends the program. */
#pragma once

#include "kube/client.h"
#include "pilot/watches.h"

struct pilot_run {
    /* The caller's. The scenario's entries are placed. */
    const struct kube_config *config;
    struct kube_client *client; /* for blocking requests */
    const char *reclaimd_ns;
    const struct pilot_scenario *scenario;
    struct digest_text policy; /* of the text by which they were placed */
    struct pilot_record *record;
    void (*show)(const char *line); /* progress, which may hold users' text */
    bool tolerates_others;          /* other work in the cohort does not end it */

    struct pilot_watches *watches;
    duration_ms began_at, sighted_at;
    struct error error; /* why it ended early */
};

/* A new ID, for the record: five letters and digits. */
const char *pilot_new_id(struct arena *arena);

/* Returns once it sees the cluster. Close it in either case. */
bool pilot_run_open(struct pilot_run *run);
void pilot_run_close(struct pilot_run *run);
DEFINE_CLEANUP(struct pilot_run *, pilot_run_close)

/* The signal that was caught, or 0. */
int pilot_caught_signal(void);

void pilot_run_say(const struct pilot_run *run, const char *format, ...) PRINTF(2, 3);

/* Lets a moment pass, and shows what has changed. False if the pilot must end: on a signal, if the
 * cohort is no longer fit or has other work, or if the cluster has been out of sight for long. */
bool pilot_run_wait(struct pilot_run *run);

/* The Job that would be created; a new reference. It needs only the caller's part. */
json_t *pilot_run_manifest(const struct pilot_run *run, const struct pilot_job *job);

bool pilot_run_create(struct pilot_run *run, struct pilot_job *job);
bool pilot_run_remove(struct pilot_run *run, struct pilot_job *job, struct error *error);

/* Deletes all that it has created, whatever has happened, and waits until the pods are gone. */
bool pilot_run_sweep(struct pilot_run *run, struct error *error);

/* Sends a request, and again for some seconds while the API server is unwell. A lost answer counts
 * as that, so the request must be safe to repeat. The caller json_decrefs `result->body`. */
bool pilot_send(struct kube_client *client, const struct kube_request *request,
                struct kube_result *result);
