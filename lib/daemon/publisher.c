#include "daemon/publisher.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "control/kinds.h"
#include "daemon/mirror.h"
#include "fleet/owners.h"
#include "policy/offer.h"
#include "receipt/quota_spans.h"

#include <inttypes.h>

#define LOOK_EVERY_MS 250
#define MOST_LOG_BYTES (768 * 1024) /* of a ConfigMap's MiB */
#define LONGEST_SUFFIX 200

struct publisher {
    struct control_options options;
    struct mirror logs, terms;
    uint64_t stamp;
    duration_ms looked_at; /* monotonic */
};

static bool has_policy(const struct fleet_scope *scope)
{
    return scope->state && scope->state->policy;
}

static uint64_t hash_state(uint64_t hash, const struct fleet_state *state)
{
    return hash_number(hash_number(hash_text(hash, state->digest.text), fleet_mode_of(state)),
                       state->paused != NULL);
}

/* Changes whenever anything that is published may have. */
static uint64_t stamp_of(const struct fleet *fleet)
{
    uint64_t sum = 0;

    FLEET_EACH(state, state, fleet, FLEET_STATE)
        sum += hash_text(state->policy ? hash_number(hash_state(HASH_START, state), state->detached)
                                       : HASH_START,
                         state->priced_spans);
    FLEET_EACH(local_queue, local, fleet, FLEET_LOCAL_QUEUE)
        sum += hash_text(local->object.hh.hashv, local->cluster_queue);
    MAP_EACH(ns, fleet->objects[FLEET_NAMESPACE])
        sum += hash_number(ns->hh.hashv + 1, ns->fingerprint);
    MAP_EACH(queue, fleet->objects[FLEET_QUEUE])
        sum += hash_number(queue->hh.hashv, queue->fingerprint);
    MAP_EACH(cohort, fleet->objects[FLEET_COHORT])
        sum += hash_number(~cohort->hh.hashv, cohort->fingerprint);
    return sum;
}

static const char *spell_digest(uint64_t hash, struct arena *arena)
{
    return arena_printf(arena, "%016" PRIx64, hash);
}

static const char *digest_of_owners(const quota_log_changes *owners, struct arena *arena)
{
    uint64_t hash = HASH_START;

    LIST_EACH(owner, owners) {
        hash = hash_text(hash_text(hash_number(hash, owner->mode), owner->owner), owner->parent);
        hash = hash_text(hash_text(hash, owner->account), owner->currency);
        LIST_EACH(amount, &owner->quota) {
            hash = hash_text(hash_text(hash, amount->flavor), amount->resource);
            hash = hash_text(hash_bytes(hash, &amount->quantity, sizeof(amount->quantity)),
                             amount->lending_limit);
            hash = hash_text(hash_text(hash, amount->per_hour), amount->lent_credit);
        }
    }
    return spell_digest(hash, arena);
}

/* It states the version that it read, so that no change in the log is ever overwritten. True if
 * the log is up to date. */
static bool keep_log(struct mirror_item *item, const char *cohort, const quota_log_changes *owners,
                     struct arena *arena)
{
    const char *digest = digest_of_owners(owners, arena);

    if (item->text && text_equal(digest, item->digest))
        return true;
    if (!mirror_may_write(item))
        return false;

    AUTO_FREE char *text =
        quota_log_advance(item->text, cohort, owners, time_now(), MOST_LOG_BYTES);
    json_auto_t *body = mirror_draft(item, digest);
    jsonx_set(body, "metadata.labels", json_pack("{s:s}", QUOTA_LOG_LABEL, "true"));
    jsonx_set(body, "data", json_pack("{s:s}", QUOTA_LOG_KEY, text));
    if (item->version)
        jsonx_set(body, "metadata.resourceVersion", json_string(item->version));
    mirror_send(
        item, (struct kube_request){item->version ? KUBE_MERGE_PATCH : KUBE_CREATE, .body = body});
    return false;
}

/* Begins a span once the log has a price, and ends it once the owners have none. The fleet follows
 * the state, and the mirror only sends the write. */
static void keep_spans(struct mirror *logs, const struct fleet_state *state,
                       const quota_log_changes *owners, const char *log_text, struct arena *arena)
{
    bool priced = false;
    struct quota_log log;

    LIST_EACH(owner, owners)
        priced |= quota_log_is_priced(owner);
    if (priced == quota_spans_are_open(state->priced_spans))
        return;

    struct mirror_item *item = mirror_want(logs, state->object.ns, state->object.name);
    instant_ms time = !priced                                  ? time_now()
                      : quota_log_parse(log_text, &log, arena) ? quota_log_priced_since(&log)
                                                               : TIME_UNSET;
    if (!time || strtoull(item->version ?: "", NULL, 10) > state->object.version ||
        !mirror_may_write(item))
        return;

    AUTO_FREE char *spans = quota_spans_toggle(state->priced_spans, time);
    json_auto_t *body = json_pack("{s:{s:s, s:{s:s}}}", "metadata", "resourceVersion",
                                  arena_printf(arena, "%" PRIu64, state->object.version),
                                  "annotations", QUOTA_SPANS_ANNOTATION, spans);
    mirror_send(item, (struct kube_request){KUBE_MERGE_PATCH, .body = body});
}

static void keep_logs(struct mirror *logs, const struct fleet *fleet)
{
    CLEANUP(arena_clear) struct arena arena = {0};

    MAP_EACH(scope, fleet->scopes) {
        size_t length = strlen(scope->name);
        quota_log_changes owners = fleet_list_owners(fleet, scope, &arena);

        if (!has_policy(scope)) {
            if (scope->state)
                keep_spans(logs, scope->state, &owners, NULL, &arena);
            continue;
        }

        const char *name = arena_printf(
            &arena, "reclaimd-quota-%s",
            length <= LONGEST_SUFFIX ? scope->name : digest_of(scope->name, length).text);
        struct mirror_item *item = mirror_want(logs, fleet->own_ns, name);
        if (keep_log(item, scope->name, &owners, &arena))
            keep_spans(logs, scope->state, &owners, item->text, &arena);
    }
    /* Nothing is owned once a policy has ended. */
    MAP_EACH(item, logs->items)
        if (!item->wanted && item->text)
            keep_log(item, NULL, &(quota_log_changes){0}, &arena);
}

static void send_terms(struct mirror_item *item, const struct fleet_state *state, const char *queue,
                       const char *digest)
{
    const struct policy_tenant *tenant = NULL;
    json_auto_t *body = mirror_draft(item, digest);

    LIST_EACH(each, &state->policy->tenants)
        tenant = text_equal(each->cluster_queue, queue) ? each : tenant;

    json_t *spec = policy_offer_to_json(state->policy, tenant);
    json_object_update_new(spec, json_pack("{s:s, s:s, s:b}", "clusterQueue", queue, "mode",
                                           receipt_name(&receipt_modes, fleet_mode_of(state)),
                                           "paused", state->paused != NULL));
    json_object_set_new(body, "spec", spec);
    mirror_send(item, (struct kube_request){KUBE_APPLY, .body = body, .force = true});
}

/* A LocalQueue may name any ClusterQueue, even another tenant's. */
static bool may_use(const struct fleet *fleet, const char *name, const struct fleet_queue *queue)
{
    const struct fleet_namespace *ns = fleet_find(fleet, FLEET_NAMESPACE, NULL, name);

    return queue && ns && !fleet_namespace_is_ending(fleet, name) &&
           fleet_selects(&queue->namespaces, &ns->labels);
}

static void keep_terms(struct mirror *terms, struct fleet *fleet)
{
    CLEANUP(arena_clear) struct arena arena = {0};

    FLEET_EACH(local_queue, local, fleet, FLEET_LOCAL_QUEUE) {
        const struct fleet_queue *queue =
            fleet_find(fleet, FLEET_QUEUE, NULL, local->cluster_queue);
        const struct fleet_scope *scope =
            fleet_scope(fleet, fleet_root_of(fleet, queue ? queue->parent : NULL));

        if (!has_policy(scope) || !may_use(fleet, local->object.ns, queue))
            continue;

        struct mirror_item *item = mirror_want(terms, local->object.ns, local->object.name);
        const char *digest = spell_digest(
            hash_state(hash_text(hash_text(HASH_START, RECLAIMD_VERSION), local->cluster_queue),
                       scope->state),
            &arena);
        if (!text_equal(digest, item->digest) && mirror_may_write(item))
            send_terms(item, scope->state, local->cluster_queue, digest);
    }
    MAP_EACH(item, terms->items)
        if (!item->wanted && item->version && !fleet_namespace_is_ending(fleet, item->ns) &&
            mirror_may_write(item))
            mirror_send(item, (struct kube_request){.verb = KUBE_DELETE});
}

void publisher_run(struct publisher *publisher)
{
    struct fleet *fleet = publisher->options.fleet;
    uint64_t before = publisher->stamp;

    if (time_monotonic() - publisher->looked_at >= LOOK_EVERY_MS) {
        publisher->looked_at = time_monotonic();
        publisher->stamp = stamp_of(fleet);
    }
    if (mirror_begin_pass(&publisher->logs, publisher->stamp != before))
        keep_logs(&publisher->logs, fleet);
    if (mirror_begin_pass(&publisher->terms, publisher->stamp != before))
        keep_terms(&publisher->terms, fleet);
}

struct publisher *publisher_new(const struct control_options *options)
{
    struct publisher *publisher = mem_alloc(1, sizeof(*publisher));

    publisher->options = *options;
    publisher->logs =
        (struct mirror){&publisher->options, &control_kinds[FLEET_STATE].kube,
                        options->fleet->own_ns, QUOTA_LOG_LABEL, .data_key = QUOTA_LOG_KEY};
    publisher->terms = (struct mirror){&publisher->options, .kind = &control_terms_kind};
    mirror_start(&publisher->logs);
    mirror_start(&publisher->terms);
    return publisher;
}

void publisher_free(struct publisher *publisher)
{
    if (!publisher)
        return;
    mirror_stop(&publisher->logs);
    mirror_stop(&publisher->terms);
    free(publisher);
}
