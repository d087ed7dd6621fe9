#include "digest.h"

#include "base/hash.h"
#include "receipt/json.h"

static uint64_t digest = HASH_START;

static void add_text(const char *text)
{
    digest = hash_text(digest, text);
}

static void add_number(int64_t number)
{
    digest = hash_number(digest, (uint64_t)number);
}

static void add_receipt(const struct receipt_schema *schema, const void *record, bool open)
{
    json_auto_t *json = receipt_to_json(schema, record, false);
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);

    add_text(text);
    add_number(open);
}

static void add_content(const struct plan_write *write)
{
    switch (write->action) {
    case PLAN_FENCE:
        LIST_EACH(limit, &write->limits) {
            add_text(limit->quota->flavor);
            add_number((int64_t)limit->fenced_to);
        }
        break;
    case PLAN_HOLD:
        add_text(write->hold.reason);
        add_text(write->hold.message);
        add_text(write->hold.until);
        add_number(write->hold.since);
        break;
    case PLAN_ANSWER:
        add_number(write->binding);
        break;
    case PLAN_TELL_POD:
    case PLAN_TELL_AGENT:
        add_text(write->notice.id);
        add_number(write->notice.notice_at);
        add_number(write->notice.evict_at);
        add_number(write->notice.dismisses);
        break;
    case PLAN_DELETE_POD:
        add_number(write->grace_seconds);
        break;
    case PLAN_START_RECEIPT:
        add_receipt(&receipt_start_schema, write->start, write->start->open);
        break;
    case PLAN_RECLAIM_RECEIPT:
        add_receipt(&receipt_reclaim_schema, write->recall, write->recall->open);
        break;
    default: /* the rest say all in their events */
        break;
    }
}

void digest_plan(struct world *world, struct plan *plan)
{
    add_number(world->now);
    add_number(plan->wake_at);
    LIST_EACH(write, &plan->writes) {
        add_number(write->action);
        add_number(write->urgency);
        add_text(write->name);
        add_content(write);
        LIST_EACH(event, &write->events) {
            add_text(event->reason);
            add_text(event->note);
        }
    }
}

uint64_t digest_take(void)
{
    uint64_t taken = digest;

    digest = HASH_START;
    return taken;
}
