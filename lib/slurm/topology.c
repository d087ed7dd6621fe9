#include "slurm/topology.h"

#include "base/compare.h"
#include "base/text.h"

#define SPACE " \t\r"

/* `nodes` has those of all leaves so far. */
static bool add_leaf(struct slurm_topology *topology, const char *name, const char *hostlist,
                     slurm_names *nodes)
{
    size_t first = nodes->count;

    if (!name || !slurm_names_add(nodes, hostlist, &topology->arena) || nodes->count == first)
        return false;
    for (size_t i = first; i < nodes->count; i++)
        if (!json_object_get(topology->leaf_of, nodes->items[i]))
            json_object_set_new(topology->leaf_of, nodes->items[i],
                                json_integer((json_int_t)topology->leaves.count));
    ARENA_ADD(&topology->arena, &topology->leaves, arena_strdup(&topology->arena, name));
    topology->widest = GREATER(topology->widest, nodes->count - first);
    return true;
}

static bool parse_line(char *line, struct slurm_topology *topology, slurm_names *nodes,
                       struct error *error)
{
    const char *name = NULL, *hostlist = NULL;
    bool has_switches = false;

    for (char *rest, *key = strtok_r(line, SPACE "=", &rest); key;
         key = strtok_r(NULL, SPACE "=", &rest)) {
        const char *value = strtok_r(NULL, SPACE "=\"", &rest);

        if (strcasecmp(key, "Include") == 0)
            return error_set(error, "Include is not followed; give one file with every switch");
        if (!value)
            return error_set(error, "\"%.60s\" has no value; write SwitchName=NAME Nodes=LIST",
                             key);
        if (strcasecmp(key, "SwitchName") == 0 || strcasecmp(key, "BlockName") == 0)
            name = value;
        else if (strcasecmp(key, "Nodes") == 0)
            hostlist = value;
        has_switches |= strcasecmp(key, "Switches") == 0;
    }

    if (hostlist ? add_leaf(topology, name, hostlist, nodes) : !name || has_switches)
        return true;
    if (nodes->count == SLURM_MOST_NAMES)
        return error_set(error, "it names over %d nodes; check the ranges", SLURM_MOST_NAMES);
    return error_set(error, "write SwitchName=NAME Nodes=LIST, with a list like gpu[01-16]");
}

/* Blanks out comments, and the ends of lines that go on after a backslash. */
static void join_lines(char *text)
{
    for (char *at = text; (at = strchr(at, '#'));)
        memset(at, ' ', strcspn(at, "\n"));

    char *to = text;
    for (const char *at = text; *at;) {
        size_t blank = *at == '\\' ? 1 + strspn(at + 1, SPACE) : 0;

        if (blank && at[blank] == '\n')
            at += blank + 1;
        else
            *to++ = *at++;
    }
    *to = '\0';
}

bool slurm_topology_parse(const char *text, struct slurm_topology *topology, struct error *error)
{
    AUTO_FREE char *copy = mem_strdup(text + text_bom_length(text));
    slurm_names nodes = {0};

    topology->leaf_of = mem_check(json_object());
    join_lines(copy);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *original = text_printable(line, 60);

        if (!parse_line(line, topology, &nodes, error))
            return error_wrap(error, "in \"%s\"", original);
    }
    return topology->leaves.count ||
           error_set(error, "it puts no node under a switch; give Slurm's topology.conf");
}

void slurm_topology_clear(struct slurm_topology *topology)
{
    arena_clear(&topology->arena);
    json_decref(topology->leaf_of);
    *topology = (struct slurm_topology){0};
}

int slurm_topology_leaf(const struct slurm_topology *topology, const char *node)
{
    const json_t *index = json_object_get(topology->leaf_of, node);

    return index ? (int)json_integer_value(index) : -1;
}
