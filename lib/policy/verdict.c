#include "policy/verdict.h"

#include "base/text.h"
#include "base/yaml.h"

static void remark_clear(struct policy_remark *remark)
{
    free(remark->key);
    free(remark->message);
}

static void remarks_clear(struct policy_remarks *remarks)
{
    LIST_EACH(remark, &remarks->kept)
        remark_clear(remark);
    free(remarks->kept.items);
    *remarks = (struct policy_remarks){0};
}

void policy_remarks_add(struct policy_remarks *remarks, int line, const char *key,
                        const char *message)
{
    struct policy_remark remark = {line, text_printable(key, sizeof(struct yamlx_path_text)),
                                   text_printable(message, POLICY_MAX_MESSAGE_BYTES)};
    struct policy_remark *slot = LIST_ADD(&remarks->kept, remark);

    for (; slot > remarks->kept.items && slot[-1].line > line; slot--)
        *slot = slot[-1];
    *slot = remark;
    if (remarks->kept.count > POLICY_MAX_REMARKS)
        remark_clear(&remarks->kept.items[--remarks->kept.count]);
    remarks->total++;
}

void policy_verdict_clear(struct policy_verdict *verdict)
{
    remarks_clear(&verdict->problems);
    free(verdict->cohort);
    *verdict = (struct policy_verdict){0};
}

bool policy_verdict_accepted(const struct policy_verdict *verdict)
{
    return verdict->problems.total == 0;
}

static char *refusal_message(const struct policy_remarks *problems)
{
    const struct policy_remark *first = &problems->kept.items[0];
    AUTO_FREE char *text = yamlx_describe(first->line, first->key, first->message);
    size_t more = problems->total - 1;

    return more ? mem_printf("%s (and %zu more problem%s)", text, more, more == 1 ? "" : "s")
                : TAKE(text);
}

char *policy_verdict_message(const struct policy_verdict *verdict)
{
    if (!policy_verdict_accepted(verdict))
        return refusal_message(&verdict->problems);
    return mem_printf("the policy for cohort %s is valid", verdict->cohort);
}
