/* Rehearses a recall, and says what came of it and what to change. */
#include "agent/job.h"
#include "agent/rehearsal.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "command.h"

#include <inttypes.h>

#define NO_STEP (-1)

enum setting { AFTER, NOTICE, GRACE, SETTING_COUNT };

const struct flag command_try_flags[] = {
    [AFTER] = {"after", "DURATION", "from the start to the notice"},
    [NOTICE] = {"notice", "DURATION", "the length of the notice; 5m"},
    [GRACE] = {"grace", "DURATION", "from SIGTERM to SIGKILL; 30s"},
    {0},
};

#define SAY(label, format, ...) text_line(stdout, "%-8s " format, label, ##__VA_ARGS__)

struct trial {
    const struct agent_settings *settings;
    struct agent_rehearsal rehearsal;
    struct agent_rehearsed seen;
};

/* For the caller to free. */
static char *name_step(const json_t *report)
{
    int64_t step = jsonx_integer(report, "step", NO_STEP);

    return step == NO_STEP ? mem_strdup("a checkpoint") : mem_printf("step %" PRId64, step);
}

static void report_no_recall(const struct trial *trial)
{
    SAY("saved", "nothing: the job ended by itself, with %d, before it could be evicted",
        trial->seen.code);
    SAY("change", "%s",
        trial->seen.code ? "mend what made it fail" : "give a shorter --after, or a longer job");
}

static void report_no_save(const struct trial *trial)
{
    static const char *const advice[] = {
        [SAVE_BY_JOB] = "for a Trainer of Transformers or Lightning, give --save auto; for another "
                        "job of one pod, --save snapshot; or have the job save in its checkpoint "
                        "folder when RECLAIM_NOTICE_FILE appears",
        [SAVE_BY_HOOK] = "if the job was still loading, validating or saving, give a longer "
                         "--after or --notice",
        [SAVE_BY_SNAPSHOT] = "a snapshot takes root, CRIU and enough --notice",
    };
    const char *fault = trial->seen.snapshot_fault.text;
    const char *reason = *fault ? fault : jsonx_string(trial->seen.answer, "reason");

    SAY("saved", "nothing valid within %s of notice and %s of grace",
        duration_format(trial->rehearsal.notice).text,
        duration_format(trial->rehearsal.grace).text);
    if (reason)
        SAY("reason", "%s", reason);
    SAY("change", "%s%s", reason ? "mend that; " : "", advice[trial->settings->save]);
}

static void report_save(const struct agent_rehearsed *seen)
{
    AUTO_FREE char *what = name_step(seen->answer);
    int64_t bytes = jsonx_integer(seen->answer, "bytes", 0);
    AUTO_FREE char *size = bytes ? mem_printf(", of %.1f MB", (double)bytes / 1e6) : NULL;

    SAY("saved", "%s%s, verified %s after the notice%s", what, size ?: "",
        duration_format(seen->answered_after).text, seen->was_in_grace ? ", in the grace" : "");
    if (jsonx_string(seen->answer, "path"))
        SAY("path", "%s", jsonx_string(seen->answer, "path"));
}

/* Whether it went on from the very save. */
static bool report_resumption(const struct trial *trial)
{
    const json_t *found = trial->seen.resumption;
    const char *outcome = jsonx_string(found, "outcome"),
               *evidence = jsonx_string(found, "evidence");
    AUTO_FREE char *what = name_step(found);
    bool has_resumed = text_equal(outcome, "Resumed");

    if (*trial->seen.snapshot_fault.text) {
        SAY("resumed", "not from a snapshot: %s", trial->seen.snapshot_fault.text);
        SAY("change", "%s", "mend that");
        return false;
    }
    if (has_resumed &&
        jsonx_integer(found, "step", INT64_MAX) >= jsonx_integer(trial->seen.answer, "step", 0)) {
        SAY("resumed", "yes, from %s (evidence: %s)", what, evidence);
        return true;
    }
    if (has_resumed)
        SAY("resumed", "no: it went back to %s", what);
    else if (outcome)
        SAY("resumed", "no: it began again (evidence: %s)", evidence);
    else
        SAY("resumed", "no: nothing shows that it loaded the checkpoint");
    SAY("change", "%s",
        trial->settings->save == SAVE_BY_JOB
            ? "have the job load RECLAIM_RESUME_FROM, and then write \"resumed STEP\" to "
              "RECLAIM_WORD_FILE"
        : trial->settings->save == SAVE_BY_HOOK
            ? "give each training the same model, settings, command line and output folder in "
              "every start"
            : "mend what the second start's log says kept the snapshot from being restored");
    return false;
}

static void advise_on_success(const struct trial *trial)
{
    const struct agent_rehearsed *seen = &trial->seen;
    duration_ms seconds = seen->answered_after / SECOND_MS + 1;

    if (seen->was_in_grace)
        SAY("change",
            "save when RECLAIM_NOTICE_FILE appears, not only on SIGTERM; until then, keep "
            "terminationGracePeriodSeconds well above the time of a save");
    else if (!jsonx_string(seen->answer, "proof"))
        SAY("change", "write \"saved\" to RECLAIM_WORD_FILE after the save; without proof that it "
                      "is whole, notice runs to its end, and the work meanwhile is lost");
    else
        SAY("change", "nothing. Use reclaimd.io/save: %s, in a class with well over %s of notice",
            save_mode_name(trial->settings->save), duration_format(seconds * SECOND_MS).text);
}

static bool report(const struct trial *trial)
{
    const struct agent_rehearsed *seen = &trial->seen;

    putchar('\n');
    if (!seen->ran_again) {
        (seen->was_recalled ? report_no_save : report_no_recall)(trial);
        return false;
    }
    report_save(seen);

    bool has_resumed = report_resumption(trial);
    if (seen->code)
        SAY("failed", "the second run exited with %d; its output says why", seen->code);
    else if (has_resumed)
        advise_on_success(trial);
    return has_resumed && !seen->code;
}

static int rehearse(const struct agent_settings *settings, void *context)
{
    struct trial *trial = context;
    struct error error;
    int code = EXIT_FAILURE;

    trial->settings = settings;
    /* In a pod the job has it from the annotation. */
    if (settings->checkpoint_dir)
        setenv("RECLAIM_CHECKPOINT_DIR", settings->checkpoint_dir, 1);
    if (!agent_rehearse(settings, &trial->rehearsal, &trial->seen, &error))
        text_line(stderr, "reclaim-agent: %s", error.text);
    else if (trial->seen.signal)
        code = AGENT_KILLED_BY(trial->seen.signal);
    else if (report(trial))
        code = EXIT_SUCCESS;
    agent_rehearsed_clear(&trial->seen);
    return code;
}

/* Not in /tmp, which may be memory. */
static int rehearse_in_scratch(const char **values, char *const *command, struct trial *trial)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *folder =
        mem_printf("%s/reclaim-try-XXXXXX", parent && *parent ? parent : "/var/tmp");
    struct error error;

    if (!mkdtemp(folder)) {
        error_errno(&error, "%s", folder);
        return command_misuse("%s; give --checkpoint-dir", error.text);
    }
    values[RUN_CHECKPOINT_DIR] = folder;

    int code = command_with_settings(values, command, rehearse, trial);
    file_remove_tree(folder, NULL);
    return code;
}

int command_try(int argc, char **argv)
{
    struct flag flags[RUN_SETTING_COUNT + SETTING_COUNT + 2] = {
        [RUN_SETTING_COUNT + SETTING_COUNT] = COMMAND_HELP_FLAG};
    const char *values[RUN_SETTING_COUNT + SETTING_COUNT] = {[RUN_RESUME_FILE] = ""};
    const char **own = values + RUN_SETTING_COUNT;
    struct trial trial = {.rehearsal = {.notice = 5 * MINUTE_MS, .grace = 30 * SECOND_MS}};
    duration_ms *periods[] = {&trial.rehearsal.after, &trial.rehearsal.notice,
                              &trial.rehearsal.grace};
    struct error error;
    int code;

    memcpy(flags, command_run_flags, RUN_SETTING_COUNT * sizeof(*flags));
    memcpy(flags + RUN_SETTING_COUNT, command_try_flags, SETTING_COUNT * sizeof(*flags));
    if (!command_read_flags(flags, FLAGS_FIRST, argc, argv, values, &code))
        return code;
    if (optind == argc || !own[AFTER])
        return command_misuse("try needs a time and a command, as in: "
                              "try --after 2m -- python train.py");
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (!command_parse_period(own[i], periods[i], &error))
            return command_misuse("--%s: %s", command_try_flags[i].name, error.text);
    return values[RUN_CHECKPOINT_DIR] || values[RUN_VERIFY_COMMAND]
               ? command_with_settings(values, argv + optind, rehearse, &trial)
               : rehearse_in_scratch(values, argv + optind, &trial);
}
