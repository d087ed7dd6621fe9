#include "base/text.h"
#include "fleet/cel.h"
#include "unit.h"

#define OWN "device.attributes['gpu.nvidia.com']"
#define MEMORY "device.capacity[\"gpu.nvidia.com\"].memory"

static struct cel_fact facts[] = {
    {"gpu.nvidia.com", "type", CEL_FACT_TEXT, "gpu", 0},
    {"gpu.nvidia.com", "productName", CEL_FACT_TEXT, "NVIDIA A100-SXM4-40GB", 0},
    {"gpu.nvidia.com", "index", CEL_FACT_NUMBER, NULL, 3 * QUANTITY_UNIT},
    {"gpu.nvidia.com", "ecc", CEL_FACT_BOOL, NULL, 1},
    {"gpu.nvidia.com", "driverVersion", CEL_FACT_VERSION, NULL, 0},
    {"gpu.nvidia.com", "memory", CEL_FACT_CAPACITY, NULL, QUANTITY_UNIT * 40 << 30},
};
static const struct cel_device device = {"gpu.nvidia.com", {facts, COUNT_OF(facts)}};

static const struct {
    const char *text;
    enum cel_answer answer;
} selectors[] = {
    {"device.driver == 'gpu.nvidia.com' && " OWN ".type == 'gpu'", CEL_YES},
    {"device.driver == 'gpu.nvidia.com' &&\n " OWN ".type == 'mig'\n", CEL_NO},
    {"device.driver != \"nic.example.com\"", CEL_YES},
    {OWN ".productName.lowerAscii().matches('^.*a100.*$')", CEL_YES},
    {OWN ".productName.matches('^A100')", CEL_NO},
    {OWN ".productName.matches('A1.0')", CEL_YES},
    {OWN ".productName.matches('(a+)+$')", CEL_UNKNOWN},
    {OWN "['productName'].startsWith('NVIDIA') && !" OWN ".productName.contains('H100')", CEL_YES},
    {MEMORY ".compareTo(quantity('40Gi')) >= 0", CEL_YES},
    {MEMORY ".compareTo(quantity('41Gi')) > -1", CEL_NO},
    {MEMORY ".isGreaterThan(quantity('40Gi'))", CEL_NO},
    {MEMORY ".isLessThan(quantity('80Gi'))", CEL_YES},
    {OWN ".index in [0, 2]", CEL_NO},
    {OWN ".index in [1, 3] && " OWN ".index < 4 && " OWN ".ecc", CEL_YES},
    {"'profile' in " OWN " || has(" OWN ".memory)", CEL_NO},
    {OWN ".profile == '1g.5gb'", CEL_NO},
    {"!(" OWN ".profile == '1g.5gb')", CEL_NO},
    {OWN ".profile == '1g.5gb' || true", CEL_YES},
    {"true || false && false", CEL_YES},
    {OWN ".driverVersion.isGreaterThan(semver('550.0.0'))", CEL_UNKNOWN},
    {"device.driver == 'other' && " OWN ".driverVersion.major() > 1", CEL_NO},
    {"cel.bind(a, " OWN ", a.type == 'gpu')", CEL_UNKNOWN},
    {OWN ".index + 1 == 4", CEL_UNKNOWN},
    {"device.driver == 'gpu", CEL_UNKNOWN},
    {"((((((((((((((((((((true))))))))))))))))))))", CEL_UNKNOWN},
    {"", CEL_UNKNOWN},
};

TEST_EACH(a_device_selector_is_answered_or_said_to_be_unknown, COUNT_OF(selectors))
{
    ck_assert_msg(cel_selects(selectors[round].text, &device) == selectors[round].answer, "%s",
                  selectors[round].text);
}
