/* A child process for work that a hung volume, a hostile file or a driver could stall or crash. */
#pragma once

#include "base/time.h"

struct event_base;
struct agent_worker;

struct agent_worker_options {
    /* Runs in the child, on a copy of the agent's memory. */
    void (*work)(void *context, int channel);
    /* Runs in the agent, and may free the worker. `news` is what the child sent. It is NULL when
     * the child has ended or never began, and when it has sent nothing within `patience`. */
    void (*on_news)(void *context, const void *news);
    void *context;
    duration_ms patience;
    size_t news_size; /* of each thing that the child sends */
};

/* The caller reaps the child, as it does any other. */
struct agent_worker *agent_worker_start(struct event_base *loop,
                                        const struct agent_worker_options *options);

/* Kills the child and does not wait for it. Accepts NULL. */
void agent_worker_free(struct agent_worker *worker);

/* Sends it SIGTERM, which it has blocked unless its work says otherwise. */
void agent_worker_interrupt(const struct agent_worker *worker);

bool agent_worker_has_ended(const struct agent_worker *worker);

/* Passes an order to agent_worker_pause. False if it cannot, as for a NULL worker. */
bool agent_worker_order(const struct agent_worker *worker, const void *order, size_t size);

/* In the child. */
void agent_worker_send(int channel, const void *news, size_t size);

/* In the child: sleeps, unless an order comes or `other`, which may be -1, is readable. False if
 * the agent is gone. */
bool agent_worker_pause(int channel, duration_ms pause, int other, void *order, size_t size);
