#include "capacity/probe.h"
#include "plan/assess.h"
#include "plan/quota/class_fit.h"
#include "plan/quota/terms.h"
#include "plan/snapshot/quota_tree.h"

#include <inttypes.h>
#include <stdio.h>

#define WHOLE_NODES 4

struct survey {
    const struct cohort *cohort;
    const struct supply_query *query;
    struct supply_report *report;
    bool *queued;
    LIST(struct probe) probes; /* one for each of the report's rows */
};

static bool may_use(const struct tenant *tenant, const struct policy_class *class, size_t fr)
{
    for (size_t i = 0; i < tenant->class_count; i++)
        if (tenant->classes[i] == class)
            return tenant->quota.shares[fr].quota;
    return false;
}

/* Whoever asks for a flavor tolerates its taints, and Kubernetes adds the toleration for a device's
 * name. */
static fleet_tolerations tolerations_of(const struct probe *probe)
{
    struct arena *arena = probe->cohort->arena;
    fleet_tolerations list = probe->query->tolerations;

    ARENA_UNSHARE(arena, &list);
    ARENA_ADD(
        arena, &list,
        {.key = probe->cohort->flavor_resources.items[probe->fr].resource, .any_value = true});
    LIST_EACH(taint, &probe->flavor->taints)
        ARENA_ADD(arena, &list, {taint->key, taint->value, taint->effect, false});
    return list;
}

/* Its first pod set finds the nodes for one pod, and its last those for several. */
static const struct fleet_workload *imagine_workload(const struct probe *probe)
{
    struct arena *arena = probe->cohort->arena;
    struct fleet_workload *workload = ARENA_NEW(arena, struct fleet_workload, 1);
    struct fleet_pod_set set = {.count = 1,
                                .min_count = 1,
                                .requests = probe->query->requests,
                                .constraints.tolerations = tolerations_of(probe)};

    workload->declares_checkpoint = true; /* and has no recipe to be tested */
    ARENA_UNSHARE(arena, &set.requests);
    ARENA_ADD(arena, &set.requests,
              {probe->cohort->flavor_resources.items[probe->fr].resource, QUANTITY_UNIT});
    ARENA_ADD(arena, &workload->pod_sets, set);
    set.count = set.min_count = 2;
    set.required_level = probe->class->topology;
    if (set.required_level)
        ARENA_ADD(arena, &workload->pod_sets, set);
    return workload;
}

static void imagine_job(struct probe *probe)
{
    struct arena *arena = probe->cohort->arena;
    const struct policy_class *class = probe->class;

    probe->fit = ARENA_NEW(arena, struct fit, 1);
    probe->terms = ARENA_NEW(arena, struct terms, 1);
    probe->job = (struct job){.workload = imagine_workload(probe),
                              .class = class,
                              .state = JOB_PENDING,
                              .class_yields = class->yields,
                              .class_bursts = policy_bursts(class),
                              .priority = INT64_MIN,
                              .grace = probe->query->grace,
                              .ends_at = TIME_NEVER,
                              .fit = probe->fit,
                              .terms = probe->terms};
    *probe->terms = (struct terms){.yields = class->yields,
                                   .notice = class->yield.notice,
                                   .min_runtime = class->yield.min_runtime,
                                   .due = terms_due(class, probe->cohort->now)};
    probe->fit->no_claim = why_of(REASON_DOES_NOT_FIT); /* read only if it is not owned */
    probe->fit->demand.amounts.items =
        ARENA_NEW(arena, struct amount, probe->query->requests.count + 2);
    for (size_t i = 0; i < probe->job.workload->pod_sets.count; i++)
        ARENA_ADD(arena, &probe->fit->demand.flavors, {i, probe->flavor->object.name});
}

static void add_probes(struct survey *survey, const struct policy_class *class, size_t fr)
{
    const struct cohort *cohort = survey->cohort;
    const struct supply_query *query = survey->query;
    struct probe blank = {
        .cohort = cohort,
        .query = query,
        .class = class,
        .fr = fr,
        .flavor = fleet_find(cohort->fleet, FLEET_FLAVOR, NULL,
                             cohort->flavor_resources.items[fr].flavor),
        .queued = survey->queued,
    };
    struct probe *probe = NULL;

    LIST_EACH(tenant, &cohort->tenants) {
        if (!blank.flavor || !supply_selects(query->tenant, tenant->quota.name) ||
            !may_use(tenant, class, fr))
            continue;
        if (!probe || query->by_tenant) {
            probe = ARENA_ADD(cohort->arena, &survey->probes, blank);
            imagine_job(probe);
        }
        ARENA_ADD(cohort->arena, &probe->tenants, tenant);
    }
}

static void choose_probes(struct survey *survey)
{
    const struct cohort *cohort = survey->cohort;

    LIST_EACH(each, &cohort->policy->classes) {
        const struct policy_class *class = *each;

        LIST_EACH(fr, &cohort->flavor_resources)
            if (fr->decides_ownership && supply_selects(survey->query->class_name, class->name) &&
                supply_selects(survey->query->flavor, fr->flavor) && class_allows(class, fr))
                add_probes(survey, class, (size_t)(fr - cohort->flavor_resources.items));
    }
}

/* The claims that have room are counted in the quota already. */
static void count_waiting(struct survey *survey)
{
    const struct cohort *cohort = survey->cohort;
    const job_list *lists[] = {&cohort->need_attention, &cohort->ownership->bookings};

    survey->queued = ARENA_NEW(cohort->arena, bool, cohort->quota_nodes.count);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH(each, lists[i]) {
            const struct job *job = *each;

            survey->queued[job->tenant->quota.index] |= job->state == JOB_PENDING && !job->booking;
            if (probe_is_expected(job) && !claim_of(job)->has_room)
                quota_take(cohort, job->tenant, job_demand(job));
        }
}

static supply_shapes shapes_for(const struct probe *probe)
{
    struct arena *arena = probe->cohort->arena;
    supply_shapes shapes = probe->query->shapes;
    int64_t largest = 1;

    if (shapes.count)
        return shapes;
    MAP_EACH(host, probe->cohort->fleet->hosts)
        largest = GREATER(largest, (int64_t)(probe_advertised(probe, host->node) / QUANTITY_UNIT));
    ARENA_ADD(arena, &shapes, {1, 1});
    if (largest > 1)
        ARENA_ADD(arena, &shapes, {1, largest});
    ARENA_ADD(arena, &shapes, {WHOLE_NODES, largest});
    return shapes;
}

static struct supply_starts starts_now(struct probe *probe)
{
    struct supply_starts starts = {.shape = probe->shape};
    int64_t places = probe_place(probe);

    starts.now = probe_admit(probe, places + 1, &starts.limit);
    if (starts.now > places) {
        starts.now = places;
        starts.limit = probe_place_limit(probe, places);
    }
    if (starts.now && probe_overtakes(probe)) {
        starts.now = 0;
        starts.limit = reason_name(REASON_OWNER_WAITING);
    }
    starts.after_recall = starts.now;
    starts.within_promise = probe->class->promises ? starts.now : SUPPLY_UNKNOWN;
    return starts;
}

static void add_row(struct survey *survey, struct probe *probe)
{
    struct arena *arena = &survey->report->arena;
    const struct flavor_resource *fr = &survey->cohort->flavor_resources.items[probe->fr];
    supply_shapes shapes = shapes_for(probe);
    struct supply_row row = {
        .class_name = probe->class->name,
        .flavor = fr->flavor,
        .resource = fr->resource,
        .tenant = survey->query->by_tenant || survey->query->tenant
                      ? probe->tenants.items[0]->quota.name
                      : NULL,
        .sliced = probe->class->sharing == POLICY_SHARING_TIME_SLICED,
        .within_quota = probe_quota(probe),
    };

    probe_count_devices(probe, &row);
    probe_set_aside(probe);
    LIST_EACH(shape, &shapes) {
        probe_take_shape(probe, *shape);
        ARENA_ADD(arena, &row.starts, starts_now(probe));
    }
    ARENA_ADD(arena, &survey->report->rows, row);
}

/* This leaves the bound with victims that nobody needs, so it comes last. */
static void add_recalls(struct survey *survey)
{
    const struct cohort *cohort = survey->cohort;
    leaver_list *leavers = NEW_BY_FR(cohort, leaver_list);

    LIST_EACH(job, &cohort->jobs)
        if (is_recallable(cohort, *job) && !(*job)->victim)
            bound_recall(cohort->bound, *job, job_gone_at(*job));
    for (size_t i = 0; i < survey->probes.count; i++) {
        struct probe *probe = &survey->probes.items[i];

        if (!leavers[probe->fr].count)
            leavers[probe->fr] = probe_list_leavers(probe);
        probe_recall(probe, &leavers[probe->fr], &survey->report->rows.items[i]);
    }
}

void supply_measure(struct fleet *fleet, const struct fleet_scope *scope,
                    const struct supply_query *query, instant_ms now, struct supply_report *report)
{
    CLEANUP(plan_clear) struct plan unsent;
    CLEANUP(plan_report_clear) struct plan_report standing = {0};
    const struct cohort *cohort = plan_assess(fleet, scope, now, &unsent, &standing);
    struct survey survey = {.cohort = cohort, .query = query, .report = report};

    *report = (struct supply_report){.enforcing = cohort->enforcing, .paused = cohort->paused};
    funnel_count(cohort, query, report);

    count_waiting(&survey);
    choose_probes(&survey);
    if (!survey.probes.count)
        return;
    probe_find_nodes(cohort, survey.probes.items, survey.probes.count);
    LIST_EACH(probe, &survey.probes)
        add_row(&survey, probe);
    add_recalls(&survey);
}

void supply_report_clear(struct supply_report *report)
{
    arena_clear(&report->arena);
    *report = (struct supply_report){0};
}

struct supply_shape_text supply_shape_format(struct supply_shape shape)
{
    struct supply_shape_text result;

    snprintf(result.text, sizeof(result.text), "%" PRId64 "x%" PRId64, shape.pods, shape.units);
    return result;
}
