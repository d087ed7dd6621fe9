/* The simulation behind `make bench-outcome`, which outcome.py runs. */
#include "play.h"

#include "base/text.h"

static const char usage[] =
    "usage: outcome trace seed=N length=MS borrowers=PERCENT [long_jobs=1] [all_save=1] >TRACE\n"
    "       outcome play tenant=GPUS,BORROWS,TERMS... node_gpus=N length=MS grace=MS restart=MS\n"
    "               save_every=MS [preempts=1] [assigns_nodes=1] [packs=1] [saves_on_sigterm=1]\n"
    "               [policy=YAML] <TRACE >LOGS\n";

struct setting {
    const char *key; /* with its "=" */
    int64_t *number;
    const char **text;
};

static bool set(const struct setting *settings, const char *argument)
{
    for (; settings->key; settings++) {
        char *end;

        if (!text_starts_with(argument, settings->key))
            continue;

        const char *value = argument + strlen(settings->key);
        if (settings->text)
            return (*settings->text = value);
        *settings->number = strtoll(value, &end, 10);
        return *value && !*end && *settings->number >= 0 && *settings->number <= DURATION_MAX;
    }
    return false;
}

static bool set_all(const struct setting *settings, char **arguments, struct error *error)
{
    for (; *arguments; arguments++)
        if (!set(settings, *arguments))
            return error_set(error, "cannot use %s", *arguments);
    return true;
}

static bool generate(char **arguments, struct error *error)
{
    AUTO_LIST trace_jobs jobs = {0};
    struct trace_shape shape = {0};
    const struct setting settings[] = {
        {"seed=", &shape.seed, NULL},           {"length=", &shape.length, NULL},
        {"long_jobs=", &shape.long_jobs, NULL}, {"borrowers=", &shape.borrowers_percent, NULL},
        {"all_save=", &shape.all_save, NULL},   {0},
    };

    if (!set_all(settings, arguments, error))
        return false;
    trace_generate(&shape, &jobs);
    trace_write(stdout, &jobs);
    return true;
}

/* Takes the tenants from the front of the arguments. */
static char **read_tenants(char **arguments, struct play_way *way, struct arena *arena)
{
    for (; *arguments && way->tenants.count < WORLD_QUEUES - 1; arguments++) {
        struct play_tenant tenant;
        int length = 0;

        if (sscanf(*arguments, "tenant=%7d,%1d,%n", &tenant.quota, &tenant.borrows, &length) != 2 ||
            !length)
            break;
        tenant.terms = *arguments + length;
        ARENA_ADD(arena, &way->tenants, tenant);
    }
    return arguments;
}

static bool play(char **arguments, struct error *error)
{
    AUTO_LIST trace_jobs jobs = {0};
    CLEANUP(arena_clear) struct arena arena = {0};
    struct play_way way = {0};
    const struct setting settings[] = {
        {"policy=", NULL, &way.policy},
        {"preempts=", &way.preempts, NULL},
        {"saves_on_sigterm=", &way.saves_on_sigterm, NULL},
        {"assigns_nodes=", &way.assigns_nodes, NULL},
        {"packs=", &way.packs, NULL},
        {"node_gpus=", &way.node_gpus, NULL},
        {"length=", &way.length, NULL},
        {"grace=", &way.grace, NULL},
        {"restart=", &way.restart, NULL},
        {"save_every=", &way.save_every, NULL},
        {0},
    };

    if (!set_all(settings, read_tenants(arguments, &way, &arena), error))
        return false;
    if (!way.node_gpus || way.grace < SECOND_MS || !way.save_every)
        return error_set(error, "it needs node_gpus, save_every, and a grace of a second or more");
    if (!trace_read(stdin, (int)way.tenants.count, &jobs, error))
        return false;
    play_trace(&way, &jobs);
    return true;
}

int main(int count, char **arguments)
{
    struct error error = {0};

    if (count < 2 || !(text_equal(arguments[1], "trace") || text_equal(arguments[1], "play"))) {
        fputs(usage, stderr);
        return 2;
    }
    if (!(text_equal(arguments[1], "trace") ? generate : play)(arguments + 2, &error)) {
        fprintf(stderr, "outcome: %s\n%s", error.text, usage);
        return 2;
    }
    return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
