#include "plan/receipts/placement.h"

#include "plan/snapshot/job.h"
#include "plan/snapshot/topology.h"

/* Agents report just after the start. Waiting for them all saves a write for each. */
#define GATHERING_MS (5 * SECOND_MS)

/* An object may have 1.5 MiB. This holds 1,000 nodes of eight GPUs, and a long list of runs gets it
 * first. The other figures are the most that JSON adds. */
#define ROOM_BYTES (640 * 1024)
#define RUN_BYTES 800
#define NODE_BYTES 210
#define DEVICE_BYTES 3

/* A privileged container sees all its node's GPUs, and its agent cannot tell which are its own. */
static bool is_credible(const struct fleet_pod *pod)
{
    size_t count = pod->agent->devices.count;

    return count && (pod->device_claims.count || (int64_t)count <= pod->gpus);
}

static enum receipt_source add_devices(const struct cohort *cohort, const struct fleet_pod *pod,
                                       receipt_texts *devices)
{
    enum receipt_source source = SOURCE_UNKNOWN;

    LIST_EACH(name, &pod->device_claims) {
        const struct fleet_device_claim *claim =
            fleet_find(cohort->fleet, FLEET_DEVICE_CLAIM, pod->object.ns, *name);

        for (size_t i = 0; claim && i < claim->devices.count; i++) {
            source = SOURCE_RESOURCE_CLAIM;
            if (devices)
                ARENA_ADD(cohort->arena, devices, claim->devices.items[i]);
        }
    }
    if (source != SOURCE_UNKNOWN || !pod->agent || !is_credible(pod))
        return source;
    for (size_t i = 0; devices && i < pod->agent->devices.count; i++)
        ARENA_ADD(cohort->arena, devices, pod->agent->devices.items[i]);
    return pod->agent->device_source;
}

/* Not one that an earlier run left behind, nor one that came after the first start. */
static bool took_part(const struct start_receipt *receipt, const struct fleet_pod *pod)
{
    const struct receipt_run *run = LIST_LAST(&receipt->runs);

    return pod->host && pod->placed_at <= (receipt->actual_start ?: TIME_NEVER) &&
           (pod->placed_at > run->admitted_at - 2 * SECOND_MS ||
            (pod_is_live(pod) && !pod->object.deleted_by));
}

static int64_t count_identified(const struct cohort *cohort, const struct job *job)
{
    int64_t count = 0;

    LIST_EACH(pod, &job->pods)
        count += add_devices(cohort, *pod, NULL) != SOURCE_UNKNOWN && took_part(job->start, *pod);
    return count;
}

bool placement_has_news(const struct cohort *cohort, const struct job *job)
{
    const struct receipt_placement *stored = &job->start->placement;

    return stored->identified_pods < stored->pods && job->start->runs.count &&
           job_last_run(job)->attempt == stored->attempt &&
           count_identified(cohort, job) > stored->identified_pods;
}

static int compare_hosts(const void *a, const void *b)
{
    return strcmp((*(const struct fleet_pod *const *)a)->node,
                  (*(const struct fleet_pod *const *)b)->node);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int64_t replicas_on(const struct cohort *cohort, const struct fleet_node *node)
{
    LIST_EACH(fr, &cohort->flavor_resources)
        if (fr->decides_ownership && fleet_requested(&node->allocatable, fr->resource) &&
            fleet_node_replicas(node, fr->resource) > 1)
            return fleet_node_replicas(node, fr->resource);
    return 0;
}

static struct receipt_node describe_host(const struct cohort *cohort, const struct fleet_host *host)
{
    const struct fleet_health *health = &host->health;
    const struct fleet_node *node = host->node;

    return (struct receipt_node){
        .name = host->name,
        .driver = node ? node->driver : NULL,
        .replicas = node ? replicas_on(cohort, node) : 0,
        .validator = health->validator.result,
        .canary = health->canary.result,
        .canary_at = node && health->canary.result != CHECK_UNKNOWN
                         ? node->proofs[FLEET_TEST_NODE].time
                         : TIME_UNSET,
        .network = health->network.result,
        .reason = fleet_host_failure(host) ?: health->network.reason,
        .source = SOURCE_UNKNOWN,
    };
}

/* Pods that share a sliced GPU each report it. */
static void drop_repeats(receipt_texts *texts)
{
    size_t kept = 0;

    LIST_SORT(texts, compare_texts);
    LIST_EACH(text, texts)
        if (!kept || !text_equal(*text, texts->items[kept - 1]))
            texts->items[kept++] = *text;
    texts->count = kept;
}

static void list_nodes(const struct cohort *cohort, const pod_list *pods,
                       struct receipt_placement *placement)
{
    LIST_EACH(pod, pods) {
        if (pod == pods->items || (*pod)->host != pod[-1]->host)
            ARENA_ADD(cohort->arena, &placement->nodes, describe_host(cohort, (*pod)->host));

        struct receipt_node *node = &placement->nodes.items[placement->nodes.count - 1];
        enum receipt_source source = add_devices(cohort, *pod, &node->devices);
        node->pods++;
        node->source = GREATER(node->source, source); /* the least reliable */
        placement->pods++;
        placement->identified_pods += source != SOURCE_UNKNOWN;
    }
    LIST_EACH(node, &placement->nodes)
        drop_repeats(&node->devices);
}

static const struct fleet_flavor *main_flavor(const struct start *start)
{
    static const struct fleet_flavor none;
    const struct receipt_amount *amount = LIST_LAST(&start->draft.runs)->usage.items;
    const struct fleet_flavor *flavor =
        amount ? fleet_find(start->cohort->fleet, FLEET_FLAVOR, NULL, amount->flavor) : NULL;

    return flavor ? flavor : &none;
}

/* True if one domain of the level holds all its pods that use devices. */
static bool try_level(const struct start *start, const pod_list *pods, const char *level,
                      struct receipt_placement *placement)
{
    const struct fleet_flavor *flavor = main_flavor(start);
    const char *first = NULL;

    LIST_EACH(pod, pods) {
        const struct fleet_node *node = (*pod)->host->node;

        if (node && !fleet_labels_include(&node->labels, &flavor->node_labels))
            continue;
        const char *domain = node ? topology_domain_of(start->cohort, node, flavor, level) : NULL;
        first = first ?: domain;
        if (!domain)
            return false;
        if (!text_equal(domain, first)) {
            placement->domain = "Several";
            return false;
        }
    }
    if (first) {
        placement->level = level;
        placement->domain = first;
    }
    return first;
}

/* The class's level, else the one that it asked for, else the narrowest of its flavor's. */
static void find_domain(const struct start *start, const pod_list *pods,
                        struct receipt_placement *placement)
{
    const struct job *job = start->job;
    const char *level = job->class ? job->class->topology : NULL;
    const struct fleet_topology *topology =
        fleet_find(start->cohort->fleet, FLEET_TOPOLOGY, NULL, main_flavor(start)->topology);

    placement->domain = RECEIPT_UNKNOWN;
    for (size_t i = 0; job->workload && i < job->workload->pod_sets.count; i++)
        level = level ?: job->workload->pod_sets.items[i].required_level;
    if (level && try_level(start, pods, level, placement))
        return;
    for (size_t i = topology ? topology->levels.count : 0; i-- > 0;)
        if (try_level(start, pods, topology->levels.items[i], placement))
            return;
}

static struct receipt_placement observe(const struct start *start)
{
    struct receipt_placement placement = {.attempt = LIST_LAST(&start->draft.runs)->attempt};
    pod_list pods = {0};

    LIST_EACH(pod, &start->job->pods)
        if (took_part(&start->draft, *pod))
            ARENA_ADD(start->cohort->arena, &pods, *pod);
    LIST_SORT(&pods, compare_hosts);
    list_nodes(start->cohort, &pods, &placement);
    find_domain(start, &pods, &placement);
    return placement;
}

/* At worst: the API server escapes much that needs none. */
static int64_t bytes_in_json(const char *text)
{
    int64_t bytes = 0;

    for (const char *c = text ?: ""; *c; c++)
        bytes += strchr("\"\\<>&", *c) || (*c & 0x80) ? 6 : 1;
    return bytes;
}

/* Nodes come before devices, and a node has all its devices or none. */
static void trim(struct receipt_placement *placement, size_t runs)
{
    int64_t left = ROOM_BYTES - (int64_t)runs * RUN_BYTES;
    size_t kept = 0;

    LIST_EACH(node, &placement->nodes) {
        left -= NODE_BYTES + bytes_in_json(node->name) + bytes_in_json(node->driver) +
                bytes_in_json(node->reason);
        kept += left >= 0;
    }
    LIST_EACH(node, &placement->nodes) {
        LIST_EACH(device, &node->devices)
            left -= DEVICE_BYTES + bytes_in_json(*device);
        if (left < 0) {
            placement->omitted_devices += (int64_t)node->devices.count;
            node->devices.count = 0;
        }
    }
    placement->omitted_nodes += (int64_t)(placement->nodes.count - kept);
    placement->nodes.count = kept;
}

/* Once it has started, what was recorded stands. Only devices, and the verdict on a node that
 * failed it, can be added. Both lists are in order of name. */
static void amend(struct start *start, const struct receipt_placement *seen)
{
    struct receipt_placement *placement = &start->draft.placement;
    const struct receipt_node *other = seen->nodes.items, *end = other + seen->nodes.count;

    ARENA_UNSHARE(start->cohort->arena, &placement->nodes);
    placement->omitted_devices = 0;
    placement->identified_pods = GREATER(placement->identified_pods, seen->identified_pods);
    LIST_EACH(node, &placement->nodes) {
        while (other < end && strcmp(other->name, node->name) < 0)
            other++;
        if (other == end || !text_equal(other->name, node->name))
            continue;
        struct receipt_node devices = other->devices.count > node->devices.count ? *other : *node;
        if (text_equal(node->name, start->draft.failure.node))
            *node = *other;
        node->source = devices.source;
        node->devices = devices.devices;
    }
}

static bool is_worth_amending(struct start *start)
{
    const struct job *job = start->job;

    if (!text_equal(start->draft.failure.node, job->start->failure.node))
        return true;
    return placement_has_news(start->cohort, job) &&
           (count_identified(start->cohort, job) >= job->start->placement.pods ||
            LIST_LAST(&start->draft.runs)->ended_at ||
            REACHED(start->cohort, job->start->actual_start + GATHERING_MS));
}

void placement_record(struct start *start)
{
    struct start_receipt *draft = &start->draft;
    const struct job *job = start->job;
    bool had_started = job->start && job->start->actual_start;

    if (had_started && draft->runs.count > job->start->runs.count) {
        ARENA_UNSHARE(start->cohort->arena, &draft->placement.nodes);
        trim(&draft->placement, draft->runs.count);
    }
    if (!draft->runs.count ||
        !(had_started ? is_worth_amending(start) : job->placed_at || draft->failure.owner))
        return;

    struct receipt_placement seen = observe(start);
    if (!seen.pods)
        return;
    if (had_started)
        amend(start, &seen);
    else if (seen.attempt != draft->placement.attempt || seen.pods >= draft->placement.pods ||
             draft->actual_start)
        draft->placement = seen;
    else
        return; /* its pods are going */
    trim(&draft->placement, draft->runs.count);
}
