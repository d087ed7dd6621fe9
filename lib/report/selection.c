/* What a report counts: whose receipts, and which of the resources in them. */
#include "base/compare.h"
#include "base/text.h"
#include "receipt/home.h"
#include "report/tally.h"

static bool is_gpu(const char *resource)
{
    return text_equal(resource, "gpu") || text_ends_with(resource, "/gpu");
}

/* NVIDIA's device plugin can give slices this name. */
static bool is_slice(const char *resource)
{
    return text_ends_with(resource, "/gpu.shared");
}

bool tally_counts_resource(const struct report *report, const char *resource)
{
    const struct report_options *options = &report->options;

    if (!resource)
        return false;
    if (options->resources.count)
        return text_index(resource, options->resources.items, options->resources.count) >= 0;
    return is_gpu(resource);
}

static bool is_shown(const struct report *report, const char *resource)
{
    return tally_counts_resource(report, resource) ||
           (resource && is_slice(resource) && !report->options.resources.count);
}

struct tally_size tally_size_of(const struct report *report, const receipt_amounts *usage,
                                bool all_sliced)
{
    struct tally_size size = {0};

    LIST_EACH(amount, usage) {
        const char *resource = amount->resource ?: "";
        bool counts = tally_counts_resource(report, resource);
        quantity_milli *sum =
            !counts || amount->replicas > 0 || (all_sliced && strstr(resource, "gpu"))
                ? &size.slices
                : &size.whole;

        if (!is_shown(report, resource))
            continue;
        *sum = LESSER(*sum + amount->quantity, QUANTITY_MAX);
        if (amount->replicas > 0)
            size.shares = LESSER(size.shares + amount->quantity / amount->replicas, QUANTITY_MAX);
    }
    return size;
}

const char *tally_flavor_of(const struct tally_entry *entry, const receipt_amounts *usage)
{
    const char *joined = NULL;
    bool any_shown = false;

    LIST_EACH(amount, usage)
        any_shown |= is_shown(entry->report, amount->resource);
    for (const char *last = "", *next;; last = next) {
        next = NULL;
        LIST_EACH(amount, usage)
            if (amount->flavor && (!any_shown || is_shown(entry->report, amount->resource)) &&
                strcmp(amount->flavor, last) > 0 && (!next || strcmp(amount->flavor, next) < 0))
                next = amount->flavor;
        if (!next)
            return joined;
        joined = joined ? arena_printf(entry->arena, "%s+%s", joined, next) : next;
    }
}

bool tally_selects(const struct report *report, const char *cohort, const char *queue,
                   const char *account)
{
    const struct report_options *options = &report->options;

    if (options->cohort && !text_equal(options->cohort, cohort))
        return false;
    return !options->tenant ||
           (options->tenant_kind != REPORT_ACCOUNT && text_equal(options->tenant, queue)) ||
           (options->tenant_kind != REPORT_QUEUE && text_equal(options->tenant, account ?: queue));
}

void tally_meet_tenant(struct report *report, const char *queue, const char *account)
{
    const char *tenant = report->options.tenant;

    if (!tenant || !account || text_equal(queue, account))
        return;
    report->saw_queue |= text_equal(tenant, queue);
    report->saw_account |= text_equal(tenant, account);
}

bool report_mixes_tenants(const struct report *report)
{
    return report->saw_queue && report->saw_account;
}

bool report_selects(const struct report *report, const json_t *receipt)
{
    const char *ns = report->options.ns;

    return (!ns || text_equal(ns, receipt_namespace(receipt))) &&
           tally_selects(report, jsonx_string(receipt, "spec.cohort"),
                         jsonx_string(receipt, "spec.clusterQueue"),
                         jsonx_string(receipt, "spec.account"));
}
