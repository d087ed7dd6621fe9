#include "base/json.h"
#include "bench.h"
#include "pilot/results.h"

struct run {
    const char *node, *device;
    int from, until;
    const char *message;
    int exit_code;
};

/* The agent is seen before its pod, as can happen. */
static void observe(struct bench *bench, struct run run)
{
    AUTO_FREE char *name = mem_printf("pilot-id-loan-r1-%zu", bench->loan->pods.count);
    json_auto_t *agent =
        json_pack("{s:{s:s, s:[{s:s}]}, s:{s:{s:[s*]}}}", "metadata", "name", name,
                  "ownerReferences", "uid", name, "status", "devices", "ids", run.device);
    json_auto_t *pod = json_pack(
        "{s:{s:s, s:s, s:[{s:s}]}, s:{s:s}, s:{s:s, s:[{s:{s:{s:i, s:s*, s:o, s:o}}}]}}",
        "metadata", "name", name, "uid", name, "ownerReferences", "uid", "job", "spec", "nodeName",
        run.node, "status", "phase", "Succeeded", "containerStatuses", "state", "terminated",
        "exitCode", run.exit_code, "message", run.message, "startedAt", jsonx_instant(AT(run.from)),
        "finishedAt", jsonx_instant(AT(run.until)));

    bench->loan->uid = "job";
    pilot_observe_agent(&bench->record, &(struct pilot_event){agent, false, AT(999)});
    pilot_observe_pod(&bench->record, &(struct pilot_event){pod, false, AT(999)});
}

#define RUN(where, gpu, start, end, ...)                                               \
    {                                                                                  \
        .node = (where), .device = (gpu), .from = (start), .until = (end), __VA_ARGS__ \
    }

static const struct {
    struct run others[2];
    int neighbours;
} crowds[] = {
    {{RUN("n", "GPU-1", 0, 15), RUN("n", "GPU-1::3", 14, 40)}, 2},
    {{RUN("n", "GPU-1", 0, 15), RUN("n", "GPU-1", 15, 40)}, 1},
    {{RUN("n", "GPU-1", 0, 10), RUN("n", "GPU-1", 20, 40)}, 0},
    {{RUN("n", "GPU-12", 0, 40), RUN("m", "GPU-1", 0, 40)}, 0},
    {{RUN("n", "GPU-1", 0, 40), RUN("m", NULL, 0, 40)}, 1},
    {{RUN("n", "GPU-1", 0, 40), RUN("n", NULL, 0, 40)}, PILOT_UNKNOWN},
};

TEST_EACH(neighbours_are_on_the_same_gpu_at_the_same_time, COUNT_OF(crowds))
{
    BENCH(bench);

    observe(&bench, (struct run)RUN("n", "GPU-1", 10, 20));
    observe(&bench, crowds[round].others[0]);
    observe(&bench, crowds[round].others[1]);
    ck_assert_int_eq(pilot_neighbours(&bench.record, bench.loan->pods.items),
                     crowds[round].neighbours);
}

TEST(figures_are_grouped_by_neighbours_and_what_is_no_figure_is_left_out)
{
    static const struct run runs[] = {
        RUN("a", NULL, 0, 9, .message = "7"),
        RUN("b", "GPU-1", 0, 9, .message = "{\"ms\": 30}"),
        RUN("b", "GPU-1", 0, 9, .message = "20.5\n"),
        RUN("c", "GPU-2", 0, 9, .message = "{\"other\": 1}"),
        RUN("d", "GPU-3", 0, 9, .message = "12 ms"),
        RUN("e", "GPU-4", 0, 9, .message = "1e999"),
        RUN("f", "GPU-5", 0, 9, .message = "1", .exit_code = 1),
    };
    BENCH(bench);

    for (size_t i = 0; i < COUNT_OF(runs); i++)
        observe(&bench, runs[i]);

    json_auto_t *rows = pilot_results_figures(&bench.record);
    const json_t *shared = json_array_get(rows, 0);
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_int_eq(jsonx_integer(shared, "neighbours", 0), 1);
    ck_assert_int_eq(jsonx_integer(shared, "samples", 0), 2);
    ck_assert_double_eq(json_real_value(jsonx_at(shared, "median")), 25.25);
    ck_assert_str_eq(jsonx_string(json_array_get(rows, 1), "neighbours"), "Unknown");
}
