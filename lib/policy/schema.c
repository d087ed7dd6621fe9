#include "policy/schema.h"

const struct policy_shape policy_shapes[POLICY_SHAPE_COUNT] = {
    [POLICY_SHAPE_ROOT] = {"at the top level",
                           {"apiVersion", "kind", "cohort", "classes", "mode", "resources",
                            "currency", "defaultClass", "preexisting", "onExposure",
                            "maxRecalledPerHour", "fairSharing", "hierarchicalReclaim",
                            "withinClusterQueue", "tenants", "quotaPrices", "slurm"},
                           {POLICY_API_VERSION, POLICY_KIND, "NAME", "[{name: standard}]"}},
    [POLICY_SHAPE_CLASS] = {"in a class",
                            {"name", "flavors", "topology", "sharing", "promise", "yield", "prices",
                             "canary"},
                            {"NAME"}},
    [POLICY_SHAPE_PROMISE] = {"under a class's promise",
                              {"startWithin", "startAllowance", "lateCreditPercent",
                               "lateCreditLimit"},
                              {"15m"}},
    [POLICY_SHAPE_YIELD] = {"under a class's yield",
                            {"notice", "minRuntime", "checkpoint", "untested", "restartPaidBy",
                             "saverDiscountPercent"},
                            {"5m"}},
    [POLICY_SHAPE_PRICE] = {"in an item of a class's prices",
                            {"resource", "perHour", "flavor", "borrowedPerHour"},
                            {POLICY_DEFAULT_RESOURCE, "3.20"}},
    [POLICY_SHAPE_QUOTA_PRICE] = {"in an item of quotaPrices",
                                  {"resource", "perHour", "flavor", "lentCreditPerHour"},
                                  {POLICY_DEFAULT_RESOURCE, "2.10"}},
    [POLICY_SHAPE_TENANT] = {"in a tenant",
                             {"clusterQueue", "account", "classes", "bookings",
                              "withinClusterQueue", "quotaPrices"},
                             {"NAME"}},
    [POLICY_SHAPE_BOOKING] = {"in an item of a tenant's bookings",
                              {"name", "at", "resources", "wait", "flavor"},
                              {"NAME", "2027-03-01T09:00:00Z", "{nvidia.com/gpu: 64}"}},
    [POLICY_SHAPE_PREEXISTING] = {"under preexisting", {"notice"}, {"1h"}},
    [POLICY_SHAPE_FAIR_SHARING] = {"under fairSharing", {"halfLife"}, {"24h"}},
    [POLICY_SHAPE_SLURM] = {"under slurm",
                            {"rules", "accountingEnforced"},
                            {"[{class: NAME, account: NAME}]"}},
    [POLICY_SHAPE_SLURM_RULE] = {"in an item of slurm's rules",
                                 {"class", "account", "qos", "reservation", "users"},
                                 {"NAME"}},
};

const struct policy_choice policy_choice_mode = {{
    [POLICY_OBSERVE] = "observe",
    [POLICY_ENFORCE] = "enforce",
}};

const struct policy_choice policy_choice_on_exposure = {{
    [POLICY_EXPOSURE_ALERT] = "alert",
    [POLICY_EXPOSURE_RECALL] = "recall",
}};

const struct policy_choice policy_choice_checkpoint = {{
    [POLICY_CHECKPOINT_NONE] = "none",
    [POLICY_CHECKPOINT_OPTIONAL] = "optional",
    [POLICY_CHECKPOINT_REQUIRED] = "required",
}};

const struct policy_choice policy_choice_untested = {{
    [POLICY_UNTESTED_DRILL] = "drill",
    [POLICY_UNTESTED_DENY] = "deny",
    [POLICY_UNTESTED_ALLOW] = "allow",
}};

const struct policy_choice policy_choice_payer = {{
    [POLICY_PAYER_BORROWER] = "borrower",
    [POLICY_PAYER_PROVIDER] = "provider",
}};

const struct policy_choice policy_choice_sharing = {{
    [POLICY_SHARING_NONE] = "none",
    [POLICY_SHARING_TIME_SLICED] = "time-sliced",
}};

const struct policy_choice policy_choice_within = {{"Never", "LowerPriority"}};

const struct policy_choice policy_choice_canary = {{"node", "pair"}};
