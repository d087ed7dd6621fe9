#include "kube/rig.h"

#include <pthread.h>
#include <unistd.h>

#define JOB "/api/v1/namespaces/team/pods/job"
#define STRICT "?fieldManager=test&fieldValidation=Strict"

static const struct kube_kind queues = {"q.test/v1", "Queue", "queues", false};

static const struct {
    struct kube_request request;
    const char *line, *type, *body;
} spellings[] = {
    {{KUBE_GET, .name = "a/b?c"}, "GET /api/v1/namespaces/team/pods/a%2Fb%3Fc", NULL, ""},
    {{KUBE_GET, .kind = &queues}, "GET /apis/q.test/v1/queues/job", NULL, ""},
    {{.verb = KUBE_CREATE}, "POST /api/v1/namespaces/team/pods" STRICT, "json", "{\"spec\":1}"},
    {{.verb = KUBE_UPDATE}, "PUT " JOB STRICT, "json", "{\"spec\":1}"},
    {{.verb = KUBE_MERGE_PATCH}, "PATCH " JOB STRICT, "merge-patch+json", "{\"spec\":1}"},
    {{.verb = KUBE_JSON_PATCH}, "PATCH " JOB STRICT, "json-patch+json", "{\"spec\":1}"},
    {{KUBE_APPLY, .subresource = "status", .force = true},
     "PATCH " JOB "/status" STRICT "&force=true",
     "apply-patch+yaml",
     "{\"spec\":1}"},
    {{.verb = KUBE_DELETE}, "DELETE " JOB, "json", "\"preconditions\":{}}"},
    {{KUBE_DELETE, .uid = "u", .resource_version = "7", .has_grace = true},
     "DELETE " JOB,
     "json",
     "{\"uid\":\"u\",\"resourceVersion\":\"7\"},\"gracePeriodSeconds\":0}"},
};

TEST_EACH(each_verb_is_spelled_as_the_api_wants, COUNT_OF(spellings))
{
    RIG(rig);
    const char *type = spellings[round].type;
    AUTO_FREE char *header = mem_printf("Content-Type: application/%s\r\n", type ?: "");

    rig_connect(&rig, NULL);
    rig_send(&rig, spellings[round].request);
    struct mock_request *request = mock_next(rig.mock);
    ck_assert_str_eq(request->line, spellings[round].line);
    ck_assert(type ? strstr(request->head, header) != NULL : !strstr(request->head, "Content-"));
    rig_assert_head(request, "Authorization: Bearer one\r\n");
    rig_assert_body(request, spellings[round].body);
    mock_reply(request, 200, "{\"kind\":\"Pod\"}");
    ck_assert_int_eq(rig_wait(&rig), KUBE_OK);
    ck_assert_str_eq(jsonx_string(rig.result.body, "kind"), "Pod");
}

static const struct {
    enum kube_verb verb;
    int status;
    const char *body, *outcome, *message;
} answers[] = {
    {KUBE_GET, 404, "{\"message\":\"no such pod\"}", "not_found", "no such pod"},
    {KUBE_UPDATE, 409, "{\"reason\":\"Conflict\",\"message\":\"stale\"}", "conflict", "stale"},
    {KUBE_CREATE, 409, "{\"reason\":\"AlreadyExists\"}", "already_exists", "409"},
    {KUBE_CREATE, 400, "{\"message\":\"unknown field\"}", "invalid", "unknown field"},
    {KUBE_CREATE, 413, "", "invalid", "413"},
    {KUBE_CREATE, 422, "{}", "invalid", "422"},
    {KUBE_GET, 302, "", "invalid", "302"},
    {KUBE_DELETE, 403, "{\"message\":\"may not\"}", "forbidden", "may not"},
    {KUBE_CREATE, 429, "slow down", "retryable", "slow down"},
    {KUBE_CREATE, 503, "", "retryable", "503"},
    {KUBE_GET, 500, "", "retryable", "500"},
    {KUBE_CREATE, 500, "", "unknown", "500"},
    {KUBE_CREATE, 504, "<html>\x1b\xff", "unknown", "<html>??"},
    {KUBE_CREATE, 200, "<html>", "unknown", "<html>"},
    {KUBE_GET, 200, "{\"n\":99999999999999999999}", "ok", ""},
};

TEST_EACH(each_answer_has_its_outcome_and_is_not_retried, COUNT_OF(answers))
{
    RIG(rig);
    rig_connect(&rig, NULL);
    rig_send(&rig, (struct kube_request){.verb = answers[round].verb});
    mock_reply(mock_next(rig.mock), answers[round].status, answers[round].body);
    ck_assert_str_eq(kube_outcome_name(rig_wait(&rig)), answers[round].outcome);
    assert_contains(rig.result.error.text, answers[round].message);
    ck_assert_int_eq(rig.mock->requests.count, 1);
}

TEST(a_long_message_keeps_the_cause_at_its_end)
{
    RIG(rig);
    AUTO_FREE char *status = mem_printf("{\"message\":\"invalid: %5000s\"}", "unknown field");

    rig_connect(&rig, NULL);
    rig_send(&rig, (struct kube_request){.verb = KUBE_MERGE_PATCH});
    mock_reply(mock_next(rig.mock), 422, status);
    rig_wait(&rig);
    assert_contains(rig.result.error.text, "invalid: ");
    assert_contains(rig.result.error.text, "unknown field");
}

TEST_EACH(retry_after_comes_from_the_header_or_the_status, 2)
{
    RIG(rig);
    rig_connect(&rig, NULL);
    rig_send(&rig, (struct kube_request){0});
    mock_reply_with(mock_next(rig.mock), 429, round ? "Retry-After: 3\r\n" : "",
                    round ? "" : "{\"details\":{\"retryAfterSeconds\":3}}");
    rig_wait(&rig);
    ck_assert_int_eq(rig.result.retry_after, 3 * SECOND_MS);
}

TEST(a_write_whose_reply_is_lost_may_have_happened)
{
    RIG(rig);
    rig_connect(&rig, NULL);
    rig_round_trip(&rig);
    rig_send(&rig, (struct kube_request){.verb = KUBE_CREATE});
    mock_hang_up(mock_next(rig.mock));
    ck_assert_int_eq(rig_wait(&rig), KUBE_UNKNOWN);
    ck_assert_int_eq(rig.mock->requests.count, 2);
}

TEST(a_write_that_times_out_may_have_happened)
{
    RIG(rig);
    rig_connect(&rig, NULL);
    rig_round_trip(&rig);
    rig_send(&rig, (struct kube_request){KUBE_CREATE, .timeout = SECOND_MS});
    mock_next(rig.mock);
    ck_assert_int_eq(rig_wait(&rig), KUBE_UNKNOWN);
}

TEST_EACH(a_delete_that_would_reach_the_collection_is_not_sent, 3)
{
    RIG(rig);
    rig_connect(&rig, NULL);
    rig_send(&rig,
             (struct kube_request){KUBE_DELETE, .name = (const char *[]){"", ".", ".."}[round]});
    ck_assert_int_eq(rig_wait(&rig), KUBE_INVALID);
    ck_assert_int_eq(rig.mock->peers.count, 0);
}

TEST(a_cancelled_request_is_never_answered)
{
    RIG(rig);
    rig_connect(&rig, NULL);
    struct kube_call *call = rig_send(&rig, (struct kube_request){0});
    mock_reply(mock_next(rig.mock), 404, "");
    kube_cancel(call);
    rig_round_trip(&rig);
    ck_assert_int_eq(rig.answers, 1);
}

TEST(after_a_401_the_token_is_reread_and_the_request_repeated_once)
{
    RIG(rig);
    rig_connect(&rig, NULL);
    rig_round_trip(&rig);
    rig_write("token", "two");
    rig_send(&rig, (struct kube_request){.verb = KUBE_CREATE});
    mock_reply(mock_next(rig.mock), 401, "");
    struct mock_request *again = mock_next(rig.mock);
    rig_assert_head(again, "Bearer two\r\n");
    ck_assert_str_eq(again->body, "{\"spec\":1}");
    mock_reply(again, 401, "");
    ck_assert_int_eq(rig_wait(&rig), KUBE_RETRYABLE);
    assert_contains(rig.result.error.text, "refused the credentials");
}

TEST(a_rotated_token_is_taken_up_and_a_vanished_one_is_kept)
{
    RIG(rig);
    rig.options.reread_every = 1;
    rig_connect(&rig, NULL);
    rig_round_trip(&rig);
    rig_write("token", "two");
    MOCK_UNTIL(rig.mock, strstr(rig_round_trip(&rig)->head, "Bearer two"));
    unlink("token");
    while (!rig_count_logged("cannot reread"))
        rig_assert_head(rig_round_trip(&rig), "Bearer two");
}

TEST(a_rotated_authority_is_reread_after_the_first_failure)
{
    RIG(rig);
    rig_connect(&rig, NULL);
    rig_round_trip(&rig);
    mock_rotate(rig.mock);
    rig_write("ca.crt", "%s", rig.mock->authority.certificate);
    rig_send(&rig, (struct kube_request){0});
    ck_assert_int_eq(rig_wait(&rig), KUBE_RETRYABLE);
    assert_contains(rig.result.error.text, "check the certificate authority");
    rig_round_trip(&rig);
}

TEST(a_write_that_never_left_did_not_happen)
{
    RIG(rig);
    rig_connect(&rig, NULL);
    mock_rotate(rig.mock);
    rig_send(&rig, (struct kube_request){.verb = KUBE_CREATE});
    ck_assert_int_eq(rig_wait(&rig), KUBE_RETRYABLE);
}

TEST(a_client_certificate_is_presented)
{
    RIG(rig);
    CLEANUP(pki_clear) struct pki_pair pair = pki_issue(&rig.mock->authority, "operator");

    rig_write("tls.crt", "%s", pair.certificate);
    rig_write("tls.key", "%s", pair.key);
    rig_connect(&rig, "{client-certificate: tls.crt, client-key: tls.key}");
    struct mock_request *request = rig_round_trip(&rig);
    ck_assert_str_eq(request->client_name, "operator");
    ck_assert(!strstr(request->head, "Authorization"));
}

static void *get_blocking(void *context)
{
    struct rig *rig = context;
    CLEANUP(kube_client_free_at)
    struct kube_client *client = kube_client_new(NULL, rig->config, &rig->options);
    struct kube_request request = {.kind = &queues, .name = "a"};

    return kube_send_blocking(client, &request, &rig->result) ? rig : NULL;
}

TEST(a_request_can_run_blocking_without_a_loop)
{
    RIG(rig);
    pthread_t thread;
    void *succeeded;

    rig_connect(&rig, NULL);
    pthread_create(&thread, NULL, get_blocking, &rig);
    mock_reply(mock_next(rig.mock), 200, "{\"kind\":\"Queue\"}");
    pthread_join(thread, &succeeded);
    ck_assert(succeeded);
    ck_assert_str_eq(jsonx_string(rig.result.body, "kind"), "Queue");
}
