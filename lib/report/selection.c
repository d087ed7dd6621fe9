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

        if (!counts && (!is_slice(resource) || report->options.resources.count))
            continue;
        *sum = LESSER(*sum + amount->quantity, QUANTITY_MAX);
        if (amount->replicas > 0)
            size.shares = LESSER(size.shares + amount->quantity / amount->replicas, QUANTITY_MAX);
    }
    return size;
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
