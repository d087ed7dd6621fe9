#include "daemon/snapshot_keys.h"

#include "base/compare.h"
#include "base/log.h"
#include "base/text.h"
#include "control/kinds.h"
#include "daemon/snapshot_grant.h"
#include "kube/backoff.h"

#include <openssl/evp.h>

#define MOST_AT_ONCE 4
#define PATIENCE_MS (10 * SECOND_MS)
/* After this, what has kept an agent from its key is no lag of a watch, and it is told. */
#define REFUSE_AFTER_MS MINUTE_MS
/* A pod that keeps changing its public key costs two requests in this time. */
#define REST_MS SECOND_MS
#define MASTER_TEXT_BYTES 44 /* in base64 */

static const struct kube_kind secrets = {"v1", "Secret", "secrets", true};
static const struct kube_backoff retries = {.first = 200, .limit = 10 * SECOND_MS};

struct request {
    struct snapshot_keys *keys;
    char *ns, *name, *uid;
    char *public_key;             /* that awaits an answer, or NULL */
    duration_ms asked_at, due_at; /* monotonic */
    struct kube_backoff backoff;
    struct kube_call *call;
    UT_hash_handle hh;
};

struct snapshot_keys {
    struct control_options options;
    struct request *requests; /* by uid */
    size_t in_flight;

    bool has_master;
    struct envelope_key master;
    struct kube_call *master_call;
    struct kube_backoff master_backoff;
    duration_ms master_due_at;
};

static void changed(const struct snapshot_keys *keys)
{
    keys->options.on_change(keys->options.context);
}

/* The master key. */

static void on_secret(void *context, const struct kube_result *result);

static void send_for_master(struct snapshot_keys *keys, enum kube_verb verb, const json_t *body)
{
    struct kube_request request = {verb,
                                   &secrets,
                                   keys->options.fleet->own_ns,
                                   SNAPSHOT_KEYS_SECRET,
                                   .body = body,
                                   .timeout = PATIENCE_MS};

    keys->master_call = kube_send(keys->options.client, &request, on_secret, keys);
}

/* The version keeps it from replacing a key whose write seemed to fail. */
static void make_master(struct snapshot_keys *keys, const json_t *secret)
{
    struct envelope_key key = envelope_random_key();
    unsigned char text[MASTER_TEXT_BYTES + 1];

    EVP_EncodeBlock(text, key.bytes, sizeof(key));

    json_auto_t *body =
        json_pack("{s:{s:s},s:{s:s}}", "metadata", "resourceVersion",
                  jsonx_string(secret, "metadata.resourceVersion") ?: "", "data", "key", text);
    send_for_master(keys, KUBE_MERGE_PATCH, body);
}

/* An operator may put any text there. */
static void on_secret(void *context, const struct kube_result *result)
{
    struct snapshot_keys *keys = context;
    const char *text = jsonx_string(result->body, "data.key") ?: "";

    keys->master_call = NULL;
    keys->master_due_at =
        time_monotonic() + kube_backoff_next(&keys->master_backoff, result->retry_after);
    if (result->outcome != KUBE_OK) {
        log_warn("cannot use the Secret " SNAPSHOT_KEYS_SECRET ", so no snapshot can be taken; "
                 "upgrade the chart",
                 "error", result->error.text);
    } else if (*text) {
        keys->master = envelope_derive_key(&(struct envelope_key){0}, text, strlen(text));
        keys->has_master = true;
    } else if (kube_lease_may_write(keys->options.lease)) {
        make_master(keys, result->body);
    }
    changed(keys);
}

/* One agent's request: its pod is read, and then it is answered. */

static void send_for(struct request *request, enum kube_verb verb, enum fleet_kind kind,
                     const json_t *body, kube_done *on_done)
{
    struct kube_request sent = {verb,         &control_kinds[kind].kube, request->ns, request->name,
                                .body = body, .timeout = PATIENCE_MS};

    request->keys->in_flight++;
    request->call = kube_send(request->keys->options.client, &sent, on_done, request);
}

static void put_off(struct request *request, duration_ms retry_after)
{
    request->due_at = time_monotonic() + kube_backoff_next(&request->backoff, retry_after);
}

static void end_call(struct request *request, const struct kube_result *result)
{
    request->call = NULL;
    request->keys->in_flight--;
    put_off(request, result->retry_after);
    changed(request->keys);
}

static void on_answered(void *context, const struct kube_result *result)
{
    struct request *request = context;

    end_call(request, result);
    if (result->outcome != KUBE_OK) {
        log_warn("cannot give an agent its key", "namespace", request->ns, "pod", request->name,
                 "error", result->error.text);
        return;
    }
    request->due_at = time_monotonic() + REST_MS;
    if (text_equal(jsonx_string(result->body, "spec.snapshot.publicKey"), request->public_key))
        free(TAKE(request->public_key));
}

static void answer(struct request *request, json_t *grant)
{
    json_auto_t *body =
        json_pack("{s:{s:s},s:{s:o}}", "metadata", "uid", request->uid, "spec", "snapshot", grant);

    if (kube_lease_may_write(request->keys->options.lease))
        send_for(request, KUBE_MERGE_PATCH, FLEET_AGENT, body, on_answered);
}

/* NULL unless this very agent is that of the pod of its name. */
static const struct fleet_pod *pod_of(const struct request *request)
{
    const struct fleet_pod *pod =
        fleet_find(request->keys->options.fleet, FLEET_POD, request->ns, request->name);

    return pod && pod->agent && text_equal(pod->agent->object.uid, request->uid) ? pod : NULL;
}

static void on_pod(void *context, const struct kube_result *result)
{
    struct request *request = context;
    const struct fleet_pod *pod = pod_of(request);
    const struct fleet_work *work = snapshot_grant_work(pod);

    end_call(request, result);
    if (result->outcome != KUBE_OK || !work || !request->public_key ||
        !text_equal(jsonx_string(result->body, "metadata.uid"), pod->object.uid))
        return;

    json_t *grant =
        snapshot_grant_new(&request->keys->master, work, result->body, request->public_key);
    if (grant)
        answer(request, grant);
}

static void take_up(struct request *request)
{
    struct snapshot_keys *keys = request->keys;
    duration_ms now = time_monotonic();

    if (!snapshot_grant_work(pod_of(request))) {
        put_off(request, 0);
        if (now - request->asked_at >= REFUSE_AFTER_MS)
            answer(request,
                   snapshot_grant_refusal(request->public_key,
                                          "its pod is of no Workload that Kueue admitted"));
    } else if (keys->has_master) {
        send_for(request, KUBE_GET, FLEET_POD, NULL, on_pod);
    } else {
        request->due_at = keys->master_call ? now + retries.first : keys->master_due_at;
        if (!keys->master_call && now >= keys->master_due_at)
            send_for_master(keys, KUBE_GET, NULL);
    }
}

static void request_free(struct request *request)
{
    kube_cancel(request->call);
    free(request->ns);
    free(request->name);
    free(request->uid);
    free(request->public_key);
    free(request);
}

static bool is_over(const struct request *request)
{
    const struct fleet_object *agent =
        fleet_find(request->keys->options.fleet, FLEET_AGENT, request->ns, request->name);

    return !request->public_key || !agent || !text_equal(agent->uid, request->uid);
}

duration_ms snapshot_keys_serve(struct snapshot_keys *keys)
{
    duration_ms now = time_monotonic(), next = TIME_NEVER;
    struct request *request, *after;

    HASH_ITER(hh, keys->requests, request, after) {
        if (request->call)
            continue;
        if (request->due_at <= now && is_over(request)) {
            HASH_DEL(keys->requests, request);
            request_free(request);
            continue;
        }
        if (request->due_at <= now && keys->in_flight < MOST_AT_ONCE)
            take_up(request);
        if (request->due_at > now)
            next = LESSER(next, request->due_at - now);
    }
    return next;
}

void snapshot_keys_note(struct snapshot_keys *keys, const json_t *agent)
{
    const char *asked = jsonx_string(agent, "status.snapshot.publicKey");
    const char *uid = jsonx_string(agent, "metadata.uid");
    struct request *request;

    if (!asked || !uid)
        return;
    HASH_FIND_STR(keys->requests, uid, request);
    if (text_equal(asked, jsonx_string(agent, "spec.snapshot.publicKey"))) {
        if (request)
            free(TAKE(request->public_key));
        return;
    }
    if (!request) {
        request = mem_alloc(1, sizeof(*request));
        *request = (struct request){keys,
                                    mem_strdup(jsonx_string(agent, "metadata.namespace")),
                                    mem_strdup(jsonx_string(agent, "metadata.name")),
                                    mem_strdup(uid),
                                    .asked_at = time_monotonic(),
                                    .backoff = retries};
        HASH_ADD_STR(keys->requests, uid, request);
    }
    free(request->public_key);
    request->public_key = mem_strdup(asked);
}

struct snapshot_keys *snapshot_keys_new(const struct control_options *options)
{
    struct snapshot_keys *keys = mem_alloc(1, sizeof(*keys));

    *keys = (struct snapshot_keys){.options = *options, .master_backoff = retries};
    return keys;
}

void snapshot_keys_free(struct snapshot_keys *keys)
{
    if (!keys)
        return;

    struct request *request = keys->requests;
    HASH_CLEAR(hh, keys->requests);
    for (struct request *next; request; request = next) {
        next = request->hh.next;
        request_free(request);
    }
    kube_cancel(keys->master_call);
    free(keys);
}
