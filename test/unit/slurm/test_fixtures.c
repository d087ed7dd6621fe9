#include "base/json.h"
#include "base/text.h"
#include "fixtures.h"
#include "slurm/ledger.h"
#include "slurm/summary.h"

static bool has_field(const struct receipt_schema *schema, const char *path)
{
    for (size_t i = 0; i < schema->count; i++)
        if (text_equal(schema->fields[i].path, path))
            return true;
    return false;
}

/* A reader passes over what it does not know, so reading alone would not show a loss. */
TEST(every_kind_and_field_in_the_ledger_of_each_version_is_still_known)
{
    static const char *const others[] = {"ledger", "gap", "commit"};
    AUTO_FREE char *all = fixtures_read("ledger/*.jsonl");

    for (char *rest = all, *text; (text = strsep(&rest, "\n")) && *text;) {
        json_auto_t *line = mem_check(json_loads(text, 0, NULL)), *fields = json_object();
        int kind = text_index(jsonx_string(line, "kind"), slurm_kind_names, SLURM_KINDS);
        const char *path;
        json_t *value;

        ck_assert(kind >= 0 || text_index(jsonx_string(line, "kind"), others, 3) >= 0);
        json_object_update(fields, jsonx_at(line, "set"));
        json_object_update(fields, jsonx_at(line, "add"));
        json_object_foreach(fields, path, value)
            ck_assert_msg(has_field(slurm_schema(kind), path), "%s is no longer read", path);
    }
}

TEST(a_watcher_can_go_on_with_the_ledger_of_each_version)
{
    AUTO_GLOB glob_t found = fixtures_find("ledger");

    for (size_t i = 0; i < found.gl_pathc; i++) {
        CLEANUP(slurm_state_clear) struct slurm_state state = {0};
        struct slurm_replay replay = {0};
        struct error error = {0};

        ck_assert_msg(slurm_ledger_read(found.gl_pathv[i], &state, &replay, &error), "%s",
                      error.text);
        ck_assert_uint_eq(replay.committed_bytes, replay.bytes);
        ck_assert_ptr_nonnull(state.entries[SLURM_JOB]);
    }
}

static const struct {
    const char *path;
    int jobs, kept, missed, causes, gaps;
} ledgers[] = {
    {"test/fixtures/0.1.0/ledger", 19, 5, 10, 9, 3},
    {"test/fixtures/0.2.0/ledger", 7, 1, 6, 6, 1},
};

TEST_EACH(the_ledger_of_each_version_adds_up_as_it_did, COUNT_OF(ledgers))
{
    json_auto_t *summary =
        slurm_summary(&(struct slurm_summary_options){ledgers[round].path, .most_jobs = 100}, NULL);

    ck_assert_ptr_nonnull(summary);
    ck_assert_uint_eq(json_array_size(jsonx_at(summary, "problems")), 0);
    ck_assert_int_eq(jsonx_integer(summary, "slurm.jobCount", 0), ledgers[round].jobs);
    ck_assert_int_eq(jsonx_integer(summary, "slurm.utilization.kept", 0), ledgers[round].kept);
    ck_assert_int_eq(jsonx_integer(summary, "slurm.utilization.missed", 0), ledgers[round].missed);
    ck_assert_uint_eq(json_array_size(jsonx_at(summary, "slurm.causes")), ledgers[round].causes);
    ck_assert_uint_eq(json_array_size(jsonx_at(summary, "slurm.gaps")), ledgers[round].gaps);
}
