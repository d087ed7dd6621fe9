#include "policy/catalog.h"
#include "policy/value.h"

static void read_rule(const struct policy_field *field, const struct policy_catalog *catalog,
                      bool enforced, struct policy_slurm_rule *rule)
{
    struct policy_field account = policy_field_get(field, "account");
    struct policy_field qos = policy_field_get(field, "qos");
    struct policy_field reservation = policy_field_get(field, "reservation");
    struct policy_field users = policy_field_get(field, "users");

    rule->class = policy_catalog_find(catalog, POLICY_FIELD(field, "class"));
    rule->account = policy_value_name(&account, POLICY_NAME_FREE);
    rule->qos = policy_value_name(&qos, POLICY_NAME_FREE);
    rule->reservation = policy_value_name(&reservation, POLICY_NAME_FREE);
    policy_value_names(&users, POLICY_NAME_FREE, "user", "NAME", &rule->users);
    if (users.node)
        return;
    if (!account.node && !qos.node && !reservation.node)
        policy_field_refuse(field, "would match every job; add account, qos, reservation or users");
    else if (!enforced)
        policy_field_refuse(&users,
                            "is required, or any user could ask for this class; list them, or add "
                            "\"accountingEnforced: true\" under slurm if AccountingStorageEnforce "
                            "has associations and qos");
}

void policy_slurm_read(const struct policy_field *slurm, const struct policy_catalog *catalog,
                       struct policy *policy)
{
    if (!policy_field_open(slurm, POLICY_SHAPE_SLURM))
        return;

    struct policy_field rules = policy_field_get(slurm, "rules");
    size_t count = policy_field_count_some(&rules, "{class: NAME, account: NAME}");
    bool enforced = policy_value_truth(POLICY_FIELD(slurm, "accountingEnforced"));

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(&rules, i);

        if (policy_field_open(&item, POLICY_SHAPE_SLURM_RULE))
            read_rule(&item, catalog, enforced,
                      ARENA_ADD(&policy->arena, &policy->slurm_rules, {0}));
    }
}
