/* What doctor finds. Each file here examines one part, and docs/reference/plugin.md lists their
 * findings. */
#pragma once

#include "cli/cohorts.h"
#include "cli/leader.h"

enum cli_severity { CLI_PROBLEM, CLI_WARNING, CLI_NOTE };

/* Patches are applied in this order, each step on all queues before the next. */
enum cli_step {
    CLI_STEP_PREPARE,
    /* While Kueue still preempts: the last of the next two steps may start enforcement. */
    CLI_STEP_WITHIN,
    CLI_STEP_GATE,
    CLI_STEP_RECLAIM,
    /* A queue that prefers its own flavor would preempt for it, were it still allowed to. */
    CLI_STEP_FLAVOR,
    CLI_STEPS,
};

/* Strings are in the session's arena. */
struct cli_finding {
    enum cli_severity severity;
    const char *check; /* a public name */
    const char *subject, *message, *remedy;
    const char *patch; /* a shell command, or NULL */
    enum cli_step step;
    const char *cohort; /* set by cli_found */
};

/* How Kueue itself is set up. */
struct cli_kueue {
    long minor;               /* of its version 0, or -1 */
    bool never_waits;         /* a flag of its Deployment turns waitForPodsReady off */
    duration_ms ready_within; /* the shorter timeout of that, or TIME_NEVER */
    bool blocks_admission;
    bool shares_fairly, takes_by_initial_share;
    json_t *queues;  /* the JSON of each ClusterQueue, by its name */
    json_t *workers; /* the set of those that have MultiKueue's work */
};

struct cli_doctor {
    struct cli_session *session;
    struct cli_leader leader;
    struct cli_kueue kueue;
    /* Why a queue that listed the check now would admit nothing, or NULL. */
    const char *unready;
    const struct fleet_scope *scope; /* being examined, or NULL */
    const struct policy *policy;     /* its policy, or NULL */
    LIST(struct cli_finding) findings;
};

#define CLI_FOUND(doctor, ...) cli_found(doctor, (struct cli_finding){.severity = __VA_ARGS__})
void cli_found(struct cli_doctor *doctor, struct cli_finding finding);

/* A finding of the session's error. */
void cli_not_checked(struct cli_doctor *doctor, const char *subject);

/* "kubectl COMMAND", with the flags that make it reach the cluster that was examined. */
const char *cli_kubectl(struct cli_session *session, const char *command);

/* False, with a finding, if Kueue's API is not there; or with the session's error. */
bool cli_check_kueue(struct cli_doctor *doctor);

/* reclaimd's CRDs, AdmissionCheck, leader and admission policies. */
void cli_check_installation(struct cli_doctor *doctor);
void cli_check_controller_rights(struct cli_doctor *doctor);
void cli_check_kueue_config(struct cli_doctor *doctor);

/* Completes the doctor's `kueue`, after cli_check_installation. The first can fail, with the
 * session's error. */
bool cli_read_kueue_settings(struct cli_doctor *doctor);
void cli_find_kueue_workers(struct cli_doctor *doctor);

/* The ConfigMaps that offer a policy. */
void cli_check_sources(struct cli_doctor *doctor);

/* These examine the doctor's scope. The terms and the agents need a policy. */
void cli_check_queues(struct cli_doctor *doctor);
void cli_check_kueue_settings(struct cli_doctor *doctor);
void cli_check_terms(struct cli_doctor *doctor);
void cli_check_device_classes(struct cli_doctor *doctor);
void cli_check_charges(struct cli_doctor *doctor);
void cli_check_agent_rights(struct cli_doctor *doctor);
void cli_check_leftovers(struct cli_doctor *doctor);

/* Plans the scope as if it were set up and enforced. It changes the session's fleet to that end, so
 * it comes last. */
void cli_check_outlook(struct cli_doctor *doctor, struct fleet_scope *scope);

typedef LIST(const struct policy_class *const) cli_classes;

cli_classes cli_classes_of(const struct cli_doctor *doctor, const struct fleet_queue *queue);

/* Whether the policy gives the queue a class with a promise. */
bool cli_queue_promises(const struct cli_doctor *doctor, const struct fleet_queue *queue);

/* Whether the policy, if there is one, lets its urgent work displace its other work. */
bool cli_queue_displaces(const struct cli_doctor *doctor, const struct fleet_queue *queue);

/* Whether the policy's `resources` lists the quota's, so that it decides what a tenant owns. */
bool cli_quota_decides(const struct cli_doctor *doctor, const struct fleet_quota *quota);

/* The quota with which `lender` could serve a queue that has `wanted`, or NULL. */
const struct fleet_quota *cli_lends(const struct fleet_queue *lender,
                                    const struct fleet_quota *wanted);
