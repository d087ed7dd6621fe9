/* reclaimd's own kinds: agents, receipts, policies and their state. */
#include "base/hash.h"
#include "base/text.h"
#include "fleet/decoder.h"
#include "policy/parse.h"
#include "receipt/json.h"
#include "receipt/quota_spans.h"

static int64_t read_number(const json_t *root, const char *path)
{
    int64_t number = jsonx_integer(root, path, RECEIPT_NO_NUMBER);

    return number < 0 ? RECEIPT_NO_NUMBER : number;
}

static struct receipt_checkpoint read_checkpoint(struct arena *arena, const json_t *report)
{
    unsigned verdict = receipt_value(&receipt_saveds, jsonx_string(report, "verdict"));

    return (struct receipt_checkpoint){
        .verdict = verdict == SAVED_NOT_REQUIRED ? 0 : verdict,
        .depth = receipt_value(&receipt_depths, jsonx_string(report, "depth")),
        .proof = verdict == SAVED_VALID
                     ? receipt_value(&receipt_proofs, jsonx_string(report, "proof"))
                     : 0,
        .step = read_number(report, "step"),
        .bytes = read_number(report, "bytes"),
        .format = fleet_read_report(arena, report, "format"),
        .digest = fleet_read_report(arena, report, "digest"),
        .reason = fleet_read_report(arena, report, "reason"),
    };
}

static uint64_t mark_of(const struct receipt_checkpoint *report)
{
    return hash_text(hash_number(HASH_START, (uint64_t)report->step), report->digest ?: "");
}

static bool is_snapshot(const struct receipt_checkpoint *report)
{
    return text_equal(report->format, "snapshot");
}

/* A snapshot is deleted if its notice is withdrawn. The agent then reports again what it did
 * before, as it does after an answer that was not valid. */
static bool is_new_save(const struct fleet_agent *agent, const struct fleet_agent *old)
{
    const struct receipt_checkpoint *report = &agent->checkpoint;

    return report->verdict == SAVED_VALID && !is_snapshot(report) &&
           !(old && old->answers && !agent->answers && old->saved_mark == mark_of(report) &&
             (old->checkpoint.verdict != SAVED_VALID || is_snapshot(&old->checkpoint)));
}

/* A report that was there before reclaimd looked is dated by its own word, but never later. */
static void date_report(const struct fleet_decoder *decoder, struct fleet_agent *agent)
{
    const struct fleet_agent *old = decoder->old;
    struct receipt_checkpoint *report = &agent->checkpoint;
    instant_ms claimed = jsonx_time(decoder->json, "status.checkpoint.verifiedAt");

    report->reported_at = !old && claimed && claimed < decoder->now ? claimed : decoder->now;
    if (old) {
        agent->saved_at = old->saved_at;
        agent->saved_before_at = old->saved_before_at;
        agent->saved_mark = old->saved_mark;
    }
    if (old && old->checkpoint.verdict == report->verdict && old->checkpoint.step == report->step &&
        text_equal(old->checkpoint.digest, report->digest) &&
        text_equal(old->answers, agent->answers)) {
        report->reported_at = old->checkpoint.reported_at;
    } else if (is_new_save(agent, old)) {
        agent->saved_mark = mark_of(report);
        agent->saved_before_at = agent->saved_at;
        agent->saved_at = report->reported_at;
    }
}

static void read_devices(const struct fleet_decoder *decoder, struct fleet_agent *agent)
{
    unsigned source =
        receipt_value(&receipt_sources, jsonx_string(decoder->json, "status.devices.source"));

    if (source != SOURCE_NVML && source != SOURCE_ENVIRONMENT)
        return;
    agent->device_source = source;
    JSON_EACH(id, jsonx_at(decoder->json, "status.devices.ids")) {
        AUTO_FREE char *clean = text_printable(json_string_value(id) ?: "", 128);

        if (*clean)
            ARENA_ADD(decoder->arena, &agent->devices, arena_strdup(decoder->arena, clean));
    }
}

static void read_resumption(const json_t *report, struct fleet_agent *agent)
{
    unsigned outcome = receipt_value(&receipt_outcomes, jsonx_string(report, "outcome"));
    unsigned evidence = receipt_value(&receipt_evidences, jsonx_string(report, "evidence"));

    agent->resumption.step = read_number(report, "step");
    if (!evidence || (outcome != OUTCOME_RESUMED && outcome != OUTCOME_RESTARTED))
        return;
    agent->resumption.outcome = outcome;
    agent->resumption.evidence = evidence;
}

static void read_exit(const struct fleet_decoder *decoder, struct fleet_agent *agent)
{
    const struct fleet_agent *old = decoder->old;
    const char *exit = jsonx_string(decoder->json, "status.exit");

    if (exit)
        agent->exited_at = old && old->exited_at ? old->exited_at : decoder->now;
    agent->unfinished = text_equal(exit, "Unfinished");
    agent->dismissed = json_is_true(jsonx_at(decoder->json, "spec.dismissed"));
}

void fleet_decode_agent(const struct fleet_decoder *decoder)
{
    struct fleet_agent *agent = (struct fleet_agent *)decoder->object;
    const json_t *json = decoder->json;

    agent->pod_uid = fleet_read_text(
        decoder->arena, json_array_get(jsonx_at(json, "metadata.ownerReferences"), 0), "uid");
    agent->notice.id = fleet_read_text(decoder->arena, json, "spec.notice.id");
    agent->notice.evict_at = jsonx_time(json, "spec.notice.evictAt");
    agent->checkpoint = read_checkpoint(decoder->arena, jsonx_at(json, "status.checkpoint"));
    agent->answers = fleet_read_text(decoder->arena, json, "status.checkpoint.notice");
    agent->started = jsonx_at(json, "status.startedAt");
    agent->resumed = jsonx_at(json, "status.resumedFrom");
    agent->resumed_step = read_number(json, "status.resumedFrom.step");
    read_resumption(jsonx_at(json, "status.resumption"), agent);
    agent->snapshot.outcome =
        receipt_value(&receipt_snapshots, jsonx_string(json, "status.snapshot.outcome"));
    agent->snapshot.notice = fleet_read_text(decoder->arena, json, "status.snapshot.notice");
    agent->snapshot.reason = fleet_read_report(decoder->arena, json, "status.snapshot.reason");
    read_exit(decoder, agent);
    read_devices(decoder, agent);
    date_report(decoder, agent);
}

void fleet_decode_start_receipt(const struct fleet_decoder *decoder)
{
    struct start_receipt *record = &((struct fleet_start_receipt *)decoder->object)->record;

    receipt_from_json(&receipt_start_schema, record, decoder->json, decoder->arena);
    record->open = jsonx_label(decoder->json, RECEIPT_OPEN_LABEL);
}

void fleet_decode_reclaim_receipt(const struct fleet_decoder *decoder)
{
    struct reclaim_receipt *record = &((struct fleet_reclaim_receipt *)decoder->object)->record;

    receipt_from_json(&receipt_reclaim_schema, record, decoder->json, decoder->arena);
    record->open = jsonx_label(decoder->json, RECEIPT_OPEN_LABEL);
}

static const char *read_data(const json_t *json, const char *key)
{
    return json_string_value(json_object_get(jsonx_at(json, "data"), key));
}

void fleet_decode_source(const struct fleet_decoder *decoder)
{
    struct fleet_source *source = (struct fleet_source *)decoder->object;

    source->text = arena_strdup(decoder->arena, read_data(decoder->json, POLICY_DATA_KEY));
    source->status = arena_strdup(decoder->arena, fleet_annotation(decoder->json, FLEET_STATUS));
    if (source->text) {
        CLEANUP(policy_free_at)
        struct policy *policy = policy_parse(source->text, strlen(source->text), &source->verdict);

        source->enforces = policy && policy->mode == POLICY_ENFORCE;
        return;
    }
    source->verdict.digest = digest_of("", 0);
    policy_remarks_add(&source->verdict.problems, 0, "data",
                       "there is no key " POLICY_DATA_KEY "; put the policy under it");
}

static instant_ms read_annotated_time(const json_t *json, const char *key)
{
    const char *text = fleet_annotation(json, key);
    instant_ms instant;

    return text && time_parse(text, &instant, NULL) ? instant : TIME_UNSET;
}

int fleet_recipe_compare(const void *first, const void *second)
{
    const struct fleet_recipe *a = first, *b = second;

    return strcmp(a->ns, b->ns) ?: strcmp(a->name, b->name);
}

static fleet_recipes read_recipes(struct arena *arena, const char *text)
{
    json_auto_t *all = json_loads(text ?: "", 0, NULL);
    fleet_recipes recipes = {0};

    JSON_EACH(each, all) {
        const char *needs = jsonx_string(each, "savesWithin");
        struct fleet_recipe recipe = {.ns = fleet_read_text(arena, each, "namespace"),
                                      .name = fleet_read_text(arena, each, "recipe"),
                                      .time = jsonx_time(each, "time"),
                                      .failure = fleet_read_text(arena, each, "failure")};

        if (recipe.ns && recipe.name && recipe.time &&
            (!needs || duration_parse(needs, &recipe.saves_within, NULL)))
            ARENA_ADD(arena, &recipes, recipe);
    }
    LIST_SORT(&recipes, fleet_recipe_compare);
    return recipes;
}

void fleet_decode_state(const struct fleet_decoder *decoder)
{
    struct fleet_state *state = (struct fleet_state *)decoder->object;
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
    const json_t *json = decoder->json;
    const char *text = read_data(json, POLICY_DATA_KEY);

    state->cohort = arena_strdup(decoder->arena, fleet_annotation(json, FLEET_STATE_COHORT));
    state->source = arena_strdup(decoder->arena, fleet_annotation(json, FLEET_STATE_SOURCE));
    state->paused = arena_strdup(decoder->arena, fleet_annotation(json, FLEET_STATE_PAUSED));
    state->since = read_annotated_time(json, FLEET_STATE_SINCE);
    state->enforced_at = read_annotated_time(json, FLEET_STATE_ENFORCED_AT);
    state->detached =
        fleet_annotation(json, FLEET_STATE_DETACHED) && state->paused && !state->enforced_at;
    state->priced_spans =
        arena_strdup(decoder->arena, fleet_annotation(json, QUOTA_SPANS_ANNOTATION));
    state->resumed_at = read_annotated_time(json, FLEET_STATE_RESUMED_AT);
    state->orphaned_at = read_annotated_time(json, FLEET_STATE_ORPHANED_AT);
    state->status = arena_strdup(decoder->arena, fleet_annotation(json, FLEET_STATUS));
    state->recipes = read_recipes(decoder->arena, fleet_annotation(json, FLEET_STATE_RECIPES));
    state->savers = read_recipes(decoder->arena, read_data(json, FLEET_STATE_SAVERS));
    state->history =
        fleet_read_history(decoder->arena, fleet_annotation(json, FLEET_STATE_HISTORY));
    fleet_read_drills(state, json);
    fleet_read_recall_requests(state, json);
    if (text) {
        state->policy = policy_parse(text, strlen(text), &verdict);
        state->digest = verdict.digest;
    }
}
