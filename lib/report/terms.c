/* A policy's names hold only letters, digits and `-_./`, so backticks keep them text. */
#include "report/terms.h"

#include "base/decimal.h"
#include "base/text.h"
#include "receipt/billing.h"
#include "report/headlines.h"
#include "report/spell.h"

#include <inttypes.h>

#define TIME(duration) duration_format(duration).text
#define SPELL(form, root, path) REPORT_SPELL(&arena, form, root, path)

static void print_admission(FILE *out, const struct policy_class *class)
{
    fputs("\n### Admission\n\n", out);
    if (class->promises) {
        fprintf(out, "- Work that fits your quota starts within **%s**.\n",
                TIME(class->promise.start_within));
        fputs(
            "- That time begins when the work first fits, and ends when all its containers run.\n"
            "- A later pod of the job that finds no node, such as a retry, has the same promise.\n"
            "- If your own work of higher priority takes the quota, the time begins anew when "
            "the job next fits.\n",
            out);
    } else {
        fputs("- No start time is promised.\n", out);
    }
    if (!class->yields) {
        fputs("- Work never borrows: what does not fit your quota waits.\n", out);
        return;
    }
    fputs("- Work may borrow idle quota, if it could give it back in time for the owner. A long "
          "termination grace can rule that out.\n",
          out);
    if (class->yield.checkpoint != POLICY_CHECKPOINT_REQUIRED)
        return;
    fputs("- To borrow, a job must declare checkpoints that outlive its pods and nodes.\n", out);
    if (class->yield.untested == POLICY_UNTESTED_DRILL)
        fputs("- A kind of job that has not yet resumed from a recall is recalled once, early, to "
              "test that it can. Others of its kind wait for the result.\n",
              out);
    else if (class->yield.untested == POLICY_UNTESTED_DENY)
        fputs("- A kind of job may borrow only once it has been shown to resume from a recall.\n",
              out);
}

static void print_placement(FILE *out, const struct policy_class *class)
{
    fputs("\n### Placement\n\n", out);
    fputs(class->flavors.count ? "- Work runs only on "
                               : "- Work runs on any flavor that your queue has",
          out);
    LIST_EACH(flavor, &class->flavors)
        fprintf(out, "%s`%s`", flavor == class->flavors.items ? "" : " or ", *flavor);
    fputs(".\n", out);
    if (class->topology)
        fprintf(out, "- All of a job's pods lie within one `%s`.\n", class->topology);
    else
        fputs("- Nothing is promised of how close together a job's pods are.\n", out);
    if (class->sharing == POLICY_SHARING_TIME_SLICED)
        fputs("- A unit is a **time slice, not a whole GPU**. Others may use the same GPU, with no "
              "isolation of memory or faults.\n",
              out);
}

static void print_displacing(FILE *out, const struct policy *policy)
{
    bool differs = false;

    LIST_EACH(tenant, &policy->tenants)
        differs |= tenant->displaces != policy->displaces;
    if (policy->displaces || differs)
        fprintf(out, "- Your own work of higher priority can recall it%s.\n",
                differs ? ", if that is agreed for your queue" : "");
}

static void print_reclaim(FILE *out, const struct policy *policy, const struct policy_class *class)
{
    fputs("\n### Reclaim\n\n", out);
    if (!class->yields) {
        fputs("- Work is never recalled for another's.\n"
              "- The operator can recall it, as for maintenance, with a notice of its choosing.\n",
              out);
        return;
    }
    fputs(class->promises
              ? "- Work that starts within your quota is **firm**: it is never recalled for "
                "another tenant.\n"
                "- Work that borrows can be recalled for the owner of the quota, or for a promise. "
                "It becomes firm once it fits your quota and no promise relies on its leaving.\n"
              : "- Work can be recalled for the owner of the quota, or for a promise. That holds "
                "on your own quota too.\n",
          out);
    fputs("- Where the cohort divides what it lends, a loan can be recalled for another borrower.\n"
          "- The operator can recall any work, as for maintenance, and can then set its notice.\n",
          out);
    print_displacing(out, policy);
    if (policy_discounts(class))
        fprintf(out,
                "- A kind of job that has saved within its notice and resumed is a **known saver** "
                "for 30 days, or until a recall finds no checkpoint. Its loans are **recalled "
                "first**, and pay **%" PRId64 "%% less**.\n",
                class->yield.saver_discount_percent);
    if (class->yield.min_runtime)
        fprintf(out, "- It first runs for at least **%s**.\n", TIME(class->yield.min_runtime));
    if (class->yield.notice)
        fprintf(out,
                "- It gets **%s** of notice. Only its own verified checkpoint ends that early.\n"
                "- When notice ends it is evicted, whether or not it has saved.\n",
                TIME(class->yield.notice));
    else
        fputs("- It is evicted with **no notice**.\n", out);
}

static void print_recovery(FILE *out, const struct policy_class *class)
{
    static const char *const checkpoints[] = {
        [POLICY_CHECKPOINT_NONE] = "No checkpoint is asked for",
        [POLICY_CHECKPOINT_OPTIONAL] = "A checkpoint is optional",
        [POLICY_CHECKPOINT_REQUIRED] = "A checkpoint within the notice is required",
    };

    fputs("\n### Recovery\n\n", out);
    if (!class->yields) {
        fputs("- No checkpoint is asked for, and no lost work is credited.\n", out);
        return;
    }
    fprintf(out, "- %s. One that a job reports is verified, and named at its next start.\n",
            checkpoints[class->yield.checkpoint]);
    fputs("- A recalled job is queued again, and keeps its place. Plain Pods do not survive a "
          "recall.\n"
          "- Work since the last valid checkpoint, or else since the run's start, is lost.\n",
          out);
}

static void print_credits(FILE *out, const struct policy_class *class)
{
    const struct policy_promise *promise = &class->promise;

    if (class->promises && promise->late_credit_percent) {
        fprintf(out,
                "- A late start is credited **%" PRId64
                "%%** of the price for the time that it is late",
                promise->late_credit_percent);
        if (promise->late_credit_limit < TIME_NEVER)
            fprintf(out, ", up to %s", TIME(promise->late_credit_limit));
        fputs(".\n- It is late until it starts, is deleted, or is kept waiting by you.\n"
              "- A miss that you caused earns no credit. One that placement or a node caused "
              "earns it if the job then starts, or if the cause is known, such as a node that "
              "failed, was cordoned or was full.\n",
              out);
    } else if (class->promises) {
        fputs("- A late start earns no credit.\n", out);
    }
    if (class->yields)
        fputs(class->yield.restart_paid_by == POLICY_PAYER_PROVIDER
                  ? "- Work that a recall or a lost node loses is **credited**, unless the recall "
                    "was for your own account.\n"
                  : "- Work that a recall or a lost node loses is **not credited**.\n",
              out);
    if (class->yields && class->yield.checkpoint == POLICY_CHECKPOINT_REQUIRED)
        fprintf(out, "- A run that is recalled as a test is free for its first %s.\n",
                TIME(billing_free_drill_ms(class)));
}

static bool has_flavor_price(const struct policy_class *class, const char *resource)
{
    LIST_EACH(price, &class->prices)
        if (price->flavor && text_equal(price->resource, resource))
            return true;
    return false;
}

static void print_billing(FILE *out, const struct policy_class *class)
{
    fputs("\n### Billing\n\n", out);
    if (!class->prices.count) {
        fputs("- These terms state no price, so receipts show no charge and no credit.\n", out);
        return;
    }
    LIST_EACH(price, &class->prices) {
        fprintf(out, "- **%s%s%s** an hour for each %s`%s`",
                decimal_format(price->per_hour_micro).text, class->currency ? " " : "",
                class->currency ?: "",
                class->sharing == POLICY_SHARING_TIME_SLICED && strstr(price->resource, "gpu")
                    ? "slice of "
                    : "",
                price->resource);
        if (price->flavor)
            fprintf(out, " of `%s`", price->flavor);
        else if (has_flavor_price(class, price->resource))
            fputs(" of any other flavor", out);
        if (price->borrowed_per_hour_micro != price->per_hour_micro)
            fprintf(out, ", and **%s%s%s** until the job is firm",
                    decimal_format(price->borrowed_per_hour_micro).text, class->currency ? " " : "",
                    class->currency ?: "");
        fputs(".\n", out);
    }
    if (policy_discounts(class))
        fprintf(out,
                "- Borrowed time costs **%" PRId64 "%% less** while the job is a known saver.\n",
                class->yield.saver_discount_percent);
    fprintf(out,
            "- Each pod is metered by the second, from its first container's start to its last "
            "one's end%s.\n",
            class->yields ? ", notice included" : "");
    if (class->promises)
        fputs("- Promised work is free until all its pods have started, unless the delay is yours "
              "or it may never fit the nodes.\n",
              out);
    if (class->sharing == POLICY_SHARING_NONE)
        fputs("- Should a node give time slices, each costs only its share of a whole GPU.\n", out);
    print_credits(out, class);
}

static void print_promise_record(FILE *out, const json_t *promises)
{
    CLEANUP(arena_clear) struct arena arena = {0};

    if (!jsonx_at(promises, "keptPercent")) {
        fputs("| Promises kept | Unknown: none has fallen due |\n", out);
        return;
    }
    fprintf(out, "| Promises kept | %s: %s kept, %s missed |\n",
            SPELL(PERCENT, promises, "keptPercent"), SPELL(COUNT, promises, "kept"),
            SPELL(COUNT, promises, "missed"));
    if (jsonx_integer(promises, "missed", 0))
        fprintf(out, "| Misses that the tenant caused | %s |\n",
                SPELL(COUNT, promises, "missedBy.tenant"));
    if (jsonx_at(promises, "waitSeconds"))
        fprintf(out, "| Time to start | median %s, 95%% within %s, longest %s |\n",
                SPELL(SECONDS, promises, "waitSeconds.median"),
                SPELL(SECONDS, promises, "waitSeconds.p95"),
                SPELL(SECONDS, promises, "waitSeconds.max"));
}

static void print_recall_record(FILE *out, const json_t *tally)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const json_t *recalls = jsonx_at(tally, "recalls");

    fprintf(out, "| Evictions | %s |\n", SPELL(COUNT, recalls, "evicted"));
    if (!jsonx_integer(recalls, "evicted", 0))
        return;
    fprintf(out,
            "| Notice | %s in full, %s until the job's checkpoint, %s cut short, %s with none |\n",
            SPELL(COUNT, recalls, "notice.full"), SPELL(COUNT, recalls, "notice.endedByCheckpoint"),
            SPELL(COUNT, recalls, "notice.cutShort"), SPELL(COUNT, recalls, "notice.none"));
    fprintf(out, "| Valid checkpoints | %s |\n", SPELL(COUNT, recalls, "checkpoints.valid"));
    fprintf(out, "| Resumed from a checkpoint | %s |\n", SPELL(COUNT, recalls, "resumes.resumed"));
    if (jsonx_at(tally, "hours.lostPercent"))
        fprintf(out, "| Share of the work that was lost | %s |\n",
                SPELL(PERCENT, tally, "hours.lostPercent"));
}

static void print_record(FILE *out, const struct policy_class *class, const json_t *summary)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const json_t *tally = NULL;

    JSON_EACH(each, jsonx_at(summary, "classes"))
        tally = text_equal(jsonx_string(each, "class"), class->name) ? each : tally;
    fputs("\n### Measured record\n\n", out);
    if (!tally) {
        fputs(summary ? "Unknown: no work of this class has a receipt in the period.\n"
                      : "Unknown: no receipts were read.\n",
              out);
        return;
    }
    fprintf(out, "| Measure | Result |\n|---|---|\n| Jobs | %s recorded, %s started |\n",
            SPELL(COUNT, tally, "funnel.pending"), SPELL(COUNT, tally, "funnel.started"));
    if (class->promises)
        print_promise_record(out, jsonx_at(tally, "promises"));
    if (class->yields || jsonx_integer(tally, "recalls.evicted", 0))
        print_recall_record(out, tally);
}

static void print_preamble(FILE *out, const struct report_terms *terms)
{
    CLEANUP(arena_clear) struct arena arena = {0};

    fprintf(out, "# Terms of `%s`\n\n", terms->policy->cohort);
    if (terms->caveat)
        fprintf(out, "**%s**\n\n", terms->caveat);
    if (terms->queue && terms->policy->classes.count)
        fprintf(out, "These are the terms of ClusterQueue `%s`, whose default class is `%s`.\n\n",
                terms->queue, terms->policy->classes.items[0]->name);
    else if (terms->queue)
        fprintf(out, "ClusterQueue `%s` has no class.\n\n", terms->queue);
    fputs("A job picks its class with the annotation `reclaimd.io/class` on its pod template, and "
          "keeps the terms under which it was admitted.\n",
          out);
    if (json_array_size(jsonx_at(terms->summary, "classes")))
        fprintf(out,
                "\nEach measured record is from the receipts of %s, under the terms that its class "
                "had at the time.%s\n",
                report_scope(terms->summary, &arena),
                jsonx_bool(terms->summary, "complete", false) ? ""
                                                              : " **Some could not be read.**");
    if (jsonx_integer(terms->summary, "receipts.observed", 0))
        fprintf(out, "Receipts from a time when the terms were only observed: %s.\n",
                SPELL(COUNT, terms->summary, "receipts.observed"));
}

static bool has_own_prices(const struct policy *policy, const struct policy_tenant *tenant)
{
    return tenant->quota_prices.items != policy->quota_prices.items;
}

static bool has_flavor_quota_price(const struct policy *policy, const char *resource)
{
    LIST_EACH(price, &policy->quota_prices)
        if (price->flavor && text_equal(price->resource, resource))
            return true;
    return false;
}

static void print_quota(FILE *out, const struct policy *policy)
{
    const char *space = policy->currency ? " " : "", *currency = policy->currency ?: "";
    bool differs = false, credits = false;

    if (!policy->quota_prices.count)
        return;
    fputs("\n## Quota\n\n", out);
    LIST_EACH(price, &policy->quota_prices) {
        fprintf(out, "- **%s%s%s** an hour for each `%s`",
                decimal_format(price->per_hour_micro).text, space, currency, price->resource);
        if (price->flavor)
            fprintf(out, " of `%s`", price->flavor);
        else if (has_flavor_quota_price(policy, price->resource))
            fputs(" of a flavor not named here", out);
        fputs(" that you own, used or not", out);
        if (price->lent_credit_micro)
            fprintf(out, ", less **%s%s%s** while it is lent",
                    decimal_format(price->lent_credit_micro).text, space, currency);
        fputs(".\n", out);
        credits |= price->lent_credit_micro != 0;
    }
    fputs("- Work that runs on it is also charged as its class says.\n", out);
    if (credits)
        fputs("- What other accounts borrow counts as lent by all whose quota is idle, each in "
              "proportion.\n",
              out);
    LIST_EACH(tenant, &policy->tenants)
        differs |= has_own_prices(policy, tenant);
    if (differs)
        fputs("- Other prices may be agreed for your queue.\n", out);
}

void report_terms(FILE *out, const struct report_terms *terms)
{
    print_preamble(out, terms);
    if (!terms->only_class)
        print_quota(out, terms->policy);
    LIST_EACH(each, &terms->policy->classes) {
        const struct policy_class *class = *each;

        if (terms->only_class && !text_equal(terms->only_class, class->name))
            continue;
        fprintf(out, "\n## `%s`\n", class->name);
        print_admission(out, class);
        print_placement(out, class);
        print_reclaim(out, terms->policy, class);
        print_recovery(out, class);
        print_billing(out, class);
        print_record(out, class, terms->summary);
    }
}
