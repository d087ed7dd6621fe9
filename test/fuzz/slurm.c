/* What slurmrestd says, the site's files, and the ledger. */
#include "fuzz.h"

#include "base/text.h"
#include "policy/parse.h"
#include "slurm/audit.h"
#include "slurm/forms.h"
#include "slurm/poll.h"
#include "slurm/summary.h"
#include "slurm/token.h"

#include <event2/event.h>
#include <zlib.h>

#define POLL_MS MINUTE_MS

static const char policy_text[] =
    "{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPolicy, cohort: hpc, currency: USD, classes: ["
    "{name: gold, topology: rack, promise: {startWithin: 30s, lateCreditPercent: 200},"
    " prices: [{resource: nvidia.com/gpu, perHour: 3.20}]}],"
    " slurm: {accountingEnforced: true, rules: [{class: gold, account: acme}]}}";

static bool read_list(struct slurm_sample *sample, enum slurm_kind list, const char *answer)
{
    CLEANUP(slurm_stream_free_at) struct slurm_stream *stream = slurm_sample_stream(sample, list);
    size_t size = strlen(answer);
    struct error error;

    slurm_stream_feed(stream, answer, size / 2);
    slurm_stream_feed(stream, answer + size / 2, size - size / 2);
    return slurm_stream_finish(stream, &error);
}

/* A line is one poll, with the answers for jobs, nodes and reservations in one object. */
FUZZ_TREE(slurm)
{
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict;
    CLEANUP(policy_free_at)
    struct policy *policy = policy_parse(policy_text, strlen(policy_text), &verdict);
    CLEANUP(slurm_topology_clear) struct slurm_topology topology = {0};
    CLEANUP(slurm_state_clear) struct slurm_state state = {0};
    struct slurm_audit audit = {&state, policy, .topology = &topology};
    AUTO_FREE char *copy = mem_strdup(text);
    instant_ms now = FUZZ_NOW;

    REQUIRE(policy && slurm_topology_parse("SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]",
                                           &topology, NULL));
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")); now += POLL_MS) {
        CLEANUP(slurm_sample_clear) struct slurm_sample sample = {.time = now, .ended_at = now};

        if (read_list(&sample, SLURM_JOB, line) && read_list(&sample, SLURM_NODE, line) &&
            read_list(&sample, SLURM_RESERVATION, line))
            slurm_audit_take(&audit, &sample, NULL);
    }
}

static void on_sample(void *context UNUSED, struct slurm_sample *sample, const char *failure)
{
    REQUIRE(sample || (*failure && !strstr(failure, "signature")));
}

/* The replies of one poll, refusals too, read into a sample and no further. */
FUZZ_TREE(slurm_replies)
{
    static const char token[] = "e30.e30.signature";
    struct slurm_poll_options options = {
        "https://slurm.invalid", fuzz_write("token", token, strlen(token)), .on_done = on_sample};
    struct event_base *loop = mem_check(event_base_new());
    struct slurm_poll *poll = slurm_poll_new(loop, &options);

    fuzz_serve(text, size);
    slurm_poll_start(poll);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    slurm_poll_free(poll);
    event_base_free(loop);
}

/* topology.conf, a list of hosts or tasks, and the token's file. */
FUZZ(slurm_files)
{
    CLEANUP(slurm_topology_clear) struct slurm_topology topology = {0};
    CLEANUP(arena_clear) struct arena arena = {0};
    struct slurm_token token;
    struct error error;

    slurm_topology_parse(text, &topology, &error);
    slurm_names_count_tasks(text);
    slurm_token_read(fuzz_write("token", text, size), &token, &arena, &error);
}

/* Corrects the checksum of each commit, unless that is 0, so that its batch gets read. */
static char *with_checksums(const char *text)
{
    struct http_buffer out = {0};
    size_t batch = 0;

    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        json_auto_t *line = text_starts_with(text, "{\"kind\":\"commit\"")
                                ? json_loadb(text, (size_t)(end - text), 0, NULL)
                                : NULL;

        if (!jsonx_integer(line, "crc32", 0)) {
            http_buffer_add(&out, text, (size_t)(end - text) + 1);
            continue;
        }
        uLong sum = out.size ? crc32_z(0, (const Bytef *)out.data + batch, out.size - batch) : 0;
        json_object_set_new(line, "crc32", json_integer((json_int_t)sum));
        AUTO_FREE char *commit = mem_check(json_dumps(line, JSON_COMPACT));
        http_buffer_add(&out, commit, strlen(commit));
        http_buffer_add(&out, "\n", 1);
        batch = out.size;
    }
    http_buffer_add(&out, text, strlen(text));
    return out.data;
}

/* One segment, through to each form of the report. */
FUZZ_TREE(ledger)
{
    AUTO_FREE char *segment = with_checksums(text);
    struct slurm_summary_options options = {fuzz_path(""), .most_jobs = 4};
    struct error error;

    fuzz_write("00000001.ledger.jsonl", segment, strlen(segment));
    json_auto_t *summary = slurm_summary(&options, &error);
    if (!summary)
        return;
    slurm_forms_text(fuzz_nowhere, summary);
    slurm_forms_page(fuzz_nowhere, summary);
    JSON_EACH(job, jsonx_at(summary, "slurm.jobs"))
        slurm_forms_csv(fuzz_nowhere, job);
}
