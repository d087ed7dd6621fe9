/* kubectl-reclaim: its arguments, and what its commands read from a cluster. */
#include "fuzz.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/complete.h"
#include "cli/options.h"
#include "kube/split.h"
#include "pilot/results.h"

typedef LIST(char *) word_list;

/* As argv, so a NULL follows them. */
static word_list split_words(char *text, const char *separators)
{
    word_list words = {0};

    do
        LIST_ADD(&words, strsep(&text, separators));
    while (*LIST_LAST(&words));
    words.count--;
    optind = 0;
    return words;
}

/* A word a line, read as the arguments of each command and as a line to complete. None is run. */
FUZZ(arguments)
{
    static const struct cli_command *const commands[] = {
        &cli_doctor, &cli_status, &cli_explain,         &cli_capacity,      &cli_pause,
        &cli_resume, &cli_spare,  &cli_release,         &cli_detach,        &cli_pilot,
        &cli_report, &cli_terms,  &cli_verify_receipts, &cli_export_command};
    CLEANUP(arena_clear) struct arena arena = {0};
    AUTO_FREE char *copy = mem_strdup(text);
    AUTO_LIST word_list words = split_words(copy, "\n");

    cli_complete(commands, COUNT_OF(commands), words.items, words.count);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_equal(words.items[0], commands[i]->name))
            cli_read_options(commands[i], (int)words.count, words.items, &arena,
                             &(struct cli_options){0});
}

/* No other is run, since arguments can name files. seeds.py reads these. */
static const char *const command_lines[] = {
    "reclaim status -A",
    "reclaim doctor --patches",
    "reclaim explain train -n team-b",
    "reclaim explain pod/launch-djqqm -n team-a",
    "reclaim explain job/waiting -n team-a -o yaml",
    "reclaim capacity --shape 2x8",
    "reclaim report",
    "reclaim terms",
    "reclaim pause",
    "reclaim resume",
    "reclaim spare train -n team-b",
    "reclaim release",
    "reclaim detach --allow-evictions",
    "reclaim export SCRATCH/receipts.jsonl",
    "reclaim verify-receipts -A --public-key SCRATCH/keys.pub",
    "reclaim pilot --dry-run -f SCRATCH/pilot.yaml",
    "reclaim pilot --cleanup --yes",
};

static const char scenario_text[] =
    "{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPilot, cohort: research,"
    " mix: [{name: train, clusterQueue: team-b, standIn: {resources: {nvidia.com/gpu: 8}}}],"
    " returns: [{name: launch, clusterQueue: team-a, standIn: {resources: {nvidia.com/gpu: 8}}}]}";

/* One of the command lines, and then the cluster, an object a line. */
FUZZ_TREE(plugin)
{
    static const char key[] =
        "-----BEGIN PUBLIC KEY-----\n"
        "MCowBQYDK2VwAyEAL6KhRLyrqlOBPvBob9bnRKtz/HWNUGgDt/oSUEY7oTQ=\n-----END PUBLIC KEY-----\n";
    size_t length = strcspn(text, "\n");
    AUTO_FREE char *line = mem_strndup(text, length);

    if (text_index(line, command_lines, COUNT_OF(command_lines)) < 0)
        return;

    AUTO_LIST word_list words = split_words(line, " ");
    LIST_EACH(word, &words)
        if (text_starts_with(*word, "SCRATCH/"))
            *word = (char *)fuzz_path(*word + strlen("SCRATCH/"));
    fuzz_write("keys.pub", key, strlen(key));
    fuzz_write("pilot.yaml", scenario_text, strlen(scenario_text));
    fuzz_serve_objects(text + length, size - length);
    cli_main((int)words.count, words.items);
}

static void observe(void *record, struct kube_span text)
{
    static const char *const kinds[] = {"Job", "Pod", "ReclaimAgent", "StartReceipt",
                                        "ReclaimReceipt"};
    static pilot_observer *const observers[] = {pilot_observe_job, pilot_observe_pod,
                                                pilot_observe_agent, pilot_observe_start,
                                                pilot_observe_recall};
    json_auto_t *object = kube_decode(text);
    int kind = text_index(jsonx_string(object, "kind"), kinds, COUNT_OF(kinds));
    bool deleted = jsonx_at(object, "metadata.deletionTimestamp");

    if (kind >= 0)
        observers[kind](record, &(struct pilot_event){object, deleted, FUZZ_NOW});
}

/* What a pilot sees of its Jobs, whose uids are "train" and "launch", through to its results. */
FUZZ_TREE(pilot)
{
    struct policy_class spot = {"spot", .yields = true, .yield.notice = MINUTE_MS};
    struct policy_class gold = {"gold", .promises = true, .promise.start_within = MINUTE_MS};
    struct pilot_entry entries[] = {
        {"train", .figure = "ms", .count = 1, .place.class = &spot},
        {"launch", .figure = "ms", .count = 1, .returns = true, .place.class = &gold}};
    struct pilot_scenario scenario = {.rounds = 1, .entries = {entries, COUNT_OF(entries)}};
    CLEANUP(pilot_record_clear) struct pilot_record record = {.id = "id"};
    CLEANUP(kube_split_clear) struct kube_split split = {.on_item = observe, .context = &record};

    pilot_record_add_round(&record, &scenario, 1);
    LIST_EACH(job, &record.jobs)
        (*job)->uid = (*job)->entry->name;
    kube_split_feed(&split, text, size);
    LIST_EACH(job, &record.jobs)
        pilot_job_describe(*job, &record.arena);
    json_decref(pilot_results_by_class(&scenario, &record));
    json_decref(pilot_results_by_job(&record));
    json_decref(pilot_results_figures(&record));
}
