#include "cli/doctor/keep.h"

#include "cli/change.h"
#include "cli/settings.h"
#include "fleet/kueue_config.h"
#include "policy/parse.h"

#define WITHIN "spec.preemption.withinClusterQueue"
#define RECLAIM "spec.preemption.reclaimWithinCohort"
#define BORROW "spec.preemption.borrowWithinCohort.policy"

static const struct unkept {
    const char *path, *value, *words;
} unkept[] = {
    {WITHIN, "LowerOrNewerEqualPriority",
     "LowerOrNewerEqualPriority is kept as LowerPriority: equals never displace each other"},
    {RECLAIM, "LowerPriority",
     "reclaimWithinCohort: LowerPriority is kept as Any: priority never counts between tenants"},
    {BORROW, "LowerPriority",
     "borrowWithinCohort is not kept: priority never counts between tenants"},
};

#define INITIAL_SHARE \
    "LessThanInitialShare is not kept: no loan is recalled if its tenant would end up with less"

static const char *had(const struct cli_doctor *doctor, const struct fleet_queue *queue,
                       const char *path)
{
    return cli_settings_before(json_object_get(doctor->kueue.queues, queue->object.name), path);
}

static bool had_on(const struct cli_doctor *doctor, const struct fleet_queue *queue,
                   const char *path)
{
    return !text_equal(had(doctor, queue, path), "Never");
}

static size_t count_on(const struct cli_doctor *doctor, const char *path)
{
    size_t count = 0;

    LIST_EACH(queue, &doctor->scope->queues)
        count += had_on(doctor, *queue, path);
    return count;
}

static bool has_weights(const struct fleet_scope *scope)
{
    LIST_EACH(queue, &scope->queues)
        if ((*queue)->weight != QUANTITY_UNIT)
            return true;
    LIST_EACH(cohort, &scope->cohorts)
        if ((*cohort)->weight != QUANTITY_UNIT)
            return true;
    return false;
}

/* Where no queue may reclaim, Kueue's fair sharing only orders admissions, and goes on doing so.
 * Without its configuration, the weights are all that there is to go by. */
static bool shared_fairly(const struct cli_doctor *doctor)
{
    return count_on(doctor, RECLAIM) &&
           (fleet_kueue_config(doctor->session->fleet) ? doctor->kueue.shares_fairly
                                                       : has_weights(doctor->scope));
}

/* Kueue takes a Cohort's quota back from outside it for any queue beneath. Fair shares do too. */
static bool reclaimed_by_hierarchy(const struct cli_doctor *doctor)
{
    LIST_EACH(queue, &doctor->scope->queues)
        if (!text_equal((*queue)->parent, doctor->scope->name) && had_on(doctor, *queue, RECLAIM))
            return !shared_fairly(doctor);
    return false;
}

static bool can_yield(const struct cli_doctor *doctor, const struct fleet_queue *queue)
{
    cli_classes classes = cli_classes_of(doctor, queue);

    LIST_EACH(class, &classes)
        if ((*class)->yields)
            return true;
    return false;
}

static void check_queue(struct cli_doctor *doctor, const struct fleet_queue *queue)
{
    const char *subject = cli_subject(doctor->session, &queue->object);

    for (size_t i = 0; i < COUNT_OF(unkept); i++)
        if (text_equal(had(doctor, queue, unkept[i].path), unkept[i].value))
            CLI_FOUND(doctor, CLI_NOTE, "NoCounterpart", subject, unkept[i].words);
    if (had_on(doctor, queue, WITHIN) &&
        !(cli_queue_displaces(doctor, queue) && can_yield(doctor, queue)))
        CLI_FOUND(doctor, CLI_WARNING, "PriorityNotKept", subject,
                  "under Kueue its urgent work displaced its other work, and under the policy it "
                  "waits",
                  "write \"withinClusterQueue: LowerPriority\" in the policy, and give the work "
                  "that should make way a class with yield; doctor --policy prints such a policy");
    if (!queue->gated && fleet_queue_can_borrow(queue) && cli_queue_promises(doctor, queue) &&
        !can_yield(doctor, queue))
        CLI_FOUND(doctor, CLI_NOTE, "BurstingNotKept", subject,
                  "Kueue lets it borrow, and the policy does not",
                  "give it a class with both promise and yield, as doctor --policy does");
}

void cli_check_kept(struct cli_doctor *doctor)
{
    const char *subject = CLI_SAY(doctor->session, "cohort/%s", doctor->scope->name);

    LIST_EACH(queue, &doctor->scope->queues)
        check_queue(doctor, *queue);
    if (reclaimed_by_hierarchy(doctor) && !doctor->policy->reclaims_by_hierarchy &&
        !doctor->policy->shares_fairly)
        CLI_FOUND(doctor, CLI_WARNING, "HierarchyNotKept", subject,
                  "Kueue gave a queue's idle quota to its own Cohort first, and under the policy "
                  "a borrower from outside keeps it",
                  "write \"hierarchicalReclaim: true\" in the policy, as doctor --policy does");
    if (!shared_fairly(doctor))
        return;
    if (!doctor->policy->shares_fairly)
        CLI_FOUND(doctor, CLI_WARNING, "FairSharingNotKept", subject,
                  "Kueue preempted for fair shares, and under the policy a borrower keeps what it "
                  "took first",
                  "write \"fairSharing: {halfLife: 0s}\" in the policy, as doctor --policy does");
    if (doctor->kueue.takes_by_initial_share)
        CLI_FOUND(doctor, CLI_NOTE, "NoCounterpart", subject, INITIAL_SHARE);
}

static void print_remarks(const struct cli_doctor *doctor)
{
    const struct fleet_scope *scope = doctor->scope;
    size_t passive = scope->queues.count - count_on(doctor, RECLAIM);

    puts("# It keeps what Kueue's preemption gave these queues. The times are examples.");
    if (scope->state && scope->state->policy)
        puts("# The cohort has a policy already, of which this has only the mode: merge the two.");
    if (!fleet_kueue_config(doctor->session->fleet))
        puts("# Kueue's configuration was not read, so only the weights tell of fair sharing.");
    if (passive)
        printf("# With it, %s that never took lent quota back will.\n",
               cli_counted(&doctor->session->arena, passive, "queue"));
    for (size_t i = 0; i < COUNT_OF(unkept); i++)
        LIST_EACH(queue, &scope->queues)
            if (text_equal(had(doctor, *queue, unkept[i].path), unkept[i].value)) {
                printf("# %s.\n", unkept[i].words);
                break;
            }
    if (shared_fairly(doctor) && doctor->kueue.takes_by_initial_share)
        puts("# " INITIAL_SHARE ".");
}

/* Devices, whose names have a domain; or all that has quota, if there are none. */
static void print_resources(const struct fleet_scope *scope)
{
    json_auto_t *devices = json_object(), *all = json_object();
    const char *name, *separator = "";
    json_t *value;

    LIST_EACH(queue, &scope->queues)
        LIST_EACH(quota, &(*queue)->quotas)
            json_object_set_new(strchr(quota->resource, '/') ? devices : all, quota->resource,
                                json_true());

    json_t *chosen = json_object_size(devices) ? devices : all;
    if (!json_object_size(chosen))
        return;
    printf("    resources: [");
    json_object_foreach(chosen, name, value) {
        printf("%s%s", separator, name);
        separator = ", ";
    }
    puts("]");
}

/* The policy states what most queues had, and its tenants the exceptions. */
static void print_priorities(const struct cli_doctor *doctor)
{
    const char *heading = "    tenants:\n";
    bool usual = 2 * count_on(doctor, WITHIN) > doctor->scope->queues.count;

    if (usual)
        puts("    withinClusterQueue: LowerPriority");
    LIST_EACH(queue, &doctor->scope->queues)
        if (had_on(doctor, *queue, WITHIN) != usual) {
            printf("%s    - {clusterQueue: \"%s\", withinClusterQueue: %s}\n", heading,
                   (*queue)->object.name, usual ? "Never" : "LowerPriority");
            heading = "";
        }
}

static void print_policy(const struct cli_doctor *doctor)
{
    const struct fleet_scope *scope = doctor->scope;
    const struct policy *present = scope->state ? scope->state->policy : NULL;
    const struct fleet_source *source = cli_source_of(doctor->session, scope);

    print_remarks(doctor);
    printf("apiVersion: v1\n"
           "kind: ConfigMap\n"
           "metadata:\n"
           "  name: \"%s\"\n"
           "  namespace: \"%s\"\n"
           "  labels:\n"
           "    " POLICY_LABEL ": \"true\"\n"
           "data:\n"
           "  policy.yaml: |\n"
           "    apiVersion: reclaimd.io/v1alpha1\n"
           "    kind: ReclaimPolicy\n"
           "    cohort: \"%s\"\n"
           "    mode: %s\n",
           source ? source->object.name : scope->name, doctor->session->own_ns, scope->name,
           policy_mode_name(present ? present->mode : POLICY_OBSERVE));
    print_resources(scope);
    puts("    preexisting: {notice: 5m}\n"
         "    defaultClass: team\n"
         "    classes:\n"
         "    - name: team\n"
         "      promise: {startWithin: 15m, startAllowance: 3m}\n"
         "      yield: {notice: 5m}");
    if (shared_fairly(doctor))
        puts("    fairSharing: {halfLife: 0s}");
    if (reclaimed_by_hierarchy(doctor))
        puts("    hierarchicalReclaim: true");
    print_priorities(doctor);
}

bool cli_print_keeping_policies(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    const char *separator = "";
    cli_scopes scopes;

    if (!cli_load_cohorts(session) || !CLI_LOAD(session, FLEET_KUEUE_CONFIG) ||
        !cli_select_cohorts(session, &scopes) || !cli_read_kueue_settings(doctor))
        return false;
    LIST_EACH(scope, &scopes) {
        if (!*(*scope)->name || !(*scope)->queues.count)
            continue;
        doctor->scope = *scope;
        fputs(separator, stdout);
        print_policy(doctor);
        separator = "---\n";
    }
    return *separator || error_set(&session->error, "no ClusterQueue is in %s",
                                   session->options.cohort ?: "a cohort");
}
