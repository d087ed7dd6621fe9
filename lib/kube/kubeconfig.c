#include "base/file.h"
#include "kube/entry.h"

struct file {
    const char *path;
    struct yamlx *yaml;
};

typedef LIST(struct file) file_list;

static void free_files(file_list *files)
{
    LIST_EACH(file, files)
        yamlx_free(file->yaml);
    free(files->items);
}

static const struct yamlx_node *root_of(const struct file *file)
{
    return file->yaml->documents.count ? file->yaml->documents.items[0] : NULL;
}

static bool add_file(file_list *files, const char *path, struct error *error)
{
    struct yamlx_problem problem;
    size_t size;
    AUTO_FREE char *text = file_read(path, YAMLX_MAX_BYTES, &size, error);

    if (!text)
        return error_wrap(error, "cannot read the kubeconfig");
    struct yamlx *yaml = yamlx_parse(text, size, &problem);
    if (!yaml) {
        AUTO_FREE char *why = yamlx_describe(problem.line, problem.key.text, problem.error.text);
        return error_set(error, "%s: %s", path, why);
    }
    const struct yamlx_node *root = root_of(LIST_ADD(files, (struct file){path, yaml}));
    if (root && root->kind != YAMLX_MAP)
        return error_set(error, "%s: not a kubeconfig; it should hold clusters, contexts and users",
                         path);
    return true;
}

static const char *current_context(file_list *files)
{
    LIST_EACH(file, files) {
        const char *name = yamlx_text(root_of(file), "current-context");

        if (name && *name)
            return name;
    }
    return NULL;
}

/* `section` is "context", "cluster" or "user". */
static bool find(file_list *files, const char *section, const char *name, struct kube_entry *entry,
                 struct error *error)
{
    AUTO_FREE char *plural = mem_printf("%ss", section);

    LIST_EACH(file, files) {
        const struct yamlx_node *item = kube_entry_named(yamlx_get(root_of(file), plural), name);

        if (item) {
            *entry = (struct kube_entry){file->path, section, name, item};
            return kube_entry_map(entry, section, entry, error);
        }
    }
    return error_set(error, "%s%s: there is no %s \"%s\"; `kubectl config get-%s` lists them",
                     files->items ? files->items[0].path : "",
                     files->count > 1 ? " and the rest of KUBECONFIG" : "", section, name, plural);
}

static bool read_context(file_list *files, const char *name, struct kube_config *config,
                         struct error *error)
{
    struct kube_entry context = {0}, cluster = {0}, user = {0};
    const char *cluster_name, *user_name, *ns;

    if (!find(files, "context", name, &context, error) ||
        !kube_entry_text(&context, "cluster", &cluster_name, error) ||
        !kube_entry_text(&context, "user", &user_name, error) ||
        !kube_entry_text(&context, "namespace", &ns, error))
        return false;
    if (!cluster_name)
        return kube_entry_fail(&context, "cluster", "missing; name one of the clusters", error);
    config->ns = arena_strdup(&config->arena, ns ?: "default");
    return find(files, "cluster", cluster_name, &cluster, error) &&
           (!user_name || find(files, "user", user_name, &user, error)) &&
           kube_profile_read(config, &cluster, &user, error);
}

struct kube_config *kube_kubeconfig_load(const char *const *paths, size_t count,
                                         const char *context, struct error *error)
{
    CLEANUP(kube_config_free_at) struct kube_config *config = mem_alloc(1, sizeof(*config));
    CLEANUP(free_files) file_list files = {0};

    for (size_t i = 0; i < count; i++)
        if (!add_file(&files, paths[i], error))
            return NULL;
    context = context ?: current_context(&files);
    if (!context) {
        error_set(error, "%s: current-context is not set; run `kubectl config use-context NAME`",
                  paths[0]);
        return NULL;
    }
    return read_context(&files, context, config, error) ? TAKE(config) : NULL;
}
