/* Room for waiting borrowers: the cohort as it will be once its victims are gone and its claims
 * have started, and whose loans would have to end for one more borrower.
 *
 * All of it is supposed, on the cohort's ledgers, so it is used within one trial. */
#pragma once

#include "plan/decide/claims.h"
#include "plan/rules/victim_order.h"

struct fair_room;

/* Counts the claims that have yet to find their quota as having it. */
void fair_room_serve_claims(const struct cohort *cohort);

/* `borrowers` are all that will be asked about. */
struct fair_room *fair_room_open(const struct cohort *cohort, const job_list *borrowers);

/* Whether it has quota, and the gate would admit it. With `on_nodes`, it must have a place too. */
bool fair_room_fits(struct fair_room *room, const struct job *job, bool on_nodes);

/* Finds loans to recall so that it fits, on nodes too, and counts them as gone. Each is of a tenant
 * whose share stays at least the borrower's. It may need none, if it is entitled to recall and can
 * have what fair_room_keep() has kept instead. */
bool fair_room_recall(struct fair_room *room, const struct job *job, victim_order *victims);

/* Whether only loans that have overtaken it keep it from fitting. Those are smaller loans of its
 * own tenant, or of one with a higher share, that were admitted well after it began to wait. */
bool fair_room_is_overtaken(struct fair_room *room, const struct job *job, bool on_nodes);

/* Whether that may be so, which is quick to say. */
bool fair_room_may_be_overtaken(const struct fair_room *room, const struct job *job);

/* Counts it as running. */
void fair_room_give(struct fair_room *room, const struct job *job, bool on_nodes);

/* Keeps for it as much as is free of what it needs. */
void fair_room_keep(struct fair_room *room, const struct job *job);

/* Whether any of what it needs is being kept, for it or another. */
bool fair_room_is_kept(const struct fair_room *room, const struct job *job);

/* The units that a tenant's loans will have, with those that it was given. */
quantity_milli fair_room_units(const struct fair_room *room, const struct tenant *tenant);

/* Whether this plan has searched enough. The first to search have the lowest shares. */
bool fair_room_is_spent(const struct fair_room *room);

/* When its present wait began. */
instant_ms job_waiting_since(const struct job *job);
