/* The promises for a run's later pods: see snapshot/later_pods.h.
 *
 * The pods that a job created in one second share a promise, which begins when one of them is a
 * claim. So a job that always has some pod waiting briefly misses nothing. */
#pragma once

#include "plan/receipts/start.h"

/* Gives each new later pod its promise, and brings the verdicts and credits up to date. */
void later_promises_record(struct start *start);
