/* Sends what was planned, and brings each answer back into the fleet. It decides nothing.
 *
 * An object has one write in flight. A write that fails, or changes nothing, is not repeated here:
 * the next plan asks for it again, and it is then put off for longer each time. */
#pragma once

#include "control/counts.h"
#include "kube/client.h"
#include "kube/lease.h"
#include "plan/plan.h"

struct control;

/* One planner's writes. It must outlive the control. */
struct control_lane {
    const char *cohort; /* NULL if it plans for none */
    bool *dirty;        /* set whenever one of its writes has ended */
    size_t queued;      /* of its last plan; the control keeps it */
};

/* All of it must outlive the control. */
struct control_options {
    struct event_base *loop;
    struct kube_client *client;
    const struct kube_lease *lease;
    struct fleet *fleet;
    struct control_counts *counts;
    const char *instance;
    void (*on_change)(void *context); /* a write has ended; it must not submit from here */
    void *context;
};

struct control *control_new(const struct control_options *options);

/* Drops what is unsent, and waits for nothing. Accepts NULL. */
void control_free(struct control *control);

/* Replaces the lane's unsent writes with the plan's, and keeps no pointer into it. Returns how soon
 * to plan again for the writes that were put off, or TIME_NEVER. */
duration_ms control_submit(struct control *control, struct control_lane *lane,
                           const struct plan *plan, instant_ms now);
