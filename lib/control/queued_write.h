/* Inside the control: a write that has been encoded, and owes nothing more to its plan. */
#pragma once

#include "control/control.h"
#include "kube/event.h"
#include "plan/assume.h"

struct queued_write {
    struct arena arena;
    const char *key; /* its object's */
    const struct control_lane *lane;
    enum plan_action action;
    enum plan_urgency urgency;
    enum fleet_kind kind;
    const char *ns; /* its object's in the fleet; a moved receipt is sent elsewhere */
    struct kube_request request;
    const char *uid; /* NULL if it creates its object, and for a Job */
    uint64_t version;
    struct plan_assumption assumption;
    const char *timed_uid;    /* if a gate answer may be, or wait on, this write */
    const char *class_name;   /* of a receipt */
    enum receipt_cause cause; /* of a recall */
    instant_ms notice_at;     /* when the notice that it gives was announced, if it gives one */
    __typeof__(((struct kube_event *)0)->regarding) regarding;
    plan_events events;

    /* Kept by control.c. */
    struct control *control;
    bool sent;
    bool refused;   /* a notice, by the server or one of its webhooks */
    bool may_pass;  /* that was their own failure, and no judgement of the object */
    bool must_move; /* its namespace would not take this receipt */
    struct kube_call *call;
    struct event *timer;
    struct error trouble;
    struct queued_write *prev, *next;
    UT_hash_handle hh;
};

/* Names the object of a write. */
struct queued_write_key {
    char text[8 + 63 + 1 + 253 + 1];
};
struct queued_write_key queued_write_key_of(const struct plan_write *write);

/* NULL if there is nothing to write. */
struct queued_write *queued_write_new(const struct fleet *fleet, const struct plan_write *write,
                                      instant_ms now);
void queued_write_free(struct queued_write *item);

/* Turns the write of a receipt into one that creates it in `ns`, which must outlive the write. */
void queued_write_create_in(struct queued_write *item, const char *ns);
