/* The scripts hold no command or flag. They ask the program, so they outlive its versions. */

#include "base/text.h"
#include "cli/complete.h"

#define ASK "kubectl-reclaim " CLI_COMPLETE

static const char for_bash[] = "_kubectl_reclaim() {\n"
                               "    local typed=${COMP_LINE:0:COMP_POINT} line words\n"
                               "    read -ra words <<<\"$typed\"\n"
                               "    [[ $typed == *[^\\\\][[:space:]] ]] && words+=('')\n"
                               "    COMPREPLY=()\n"
                               "    while read -r line; do\n"
                               "        case $line in\n"
                               "        :0) compopt -o default ;;\n"
                               "        :*) ;;\n"
                               "        *) COMPREPLY+=(\"${line%%$'\\t'*}\") ;;\n"
                               "        esac\n"
                               "    done < <(" ASK " \"${words[@]:1}\" 2>/dev/null)\n"
                               "}\n"
                               "complete -F _kubectl_reclaim kubectl-reclaim\n";

static const char for_zsh[] =
    "#compdef kubectl-reclaim\n"
    "_kubectl-reclaim() {\n"
    "    local -a lines\n"
    "    lines=(\"${(@f)$(" ASK " \"${(@Q)words[2,CURRENT]}\" 2>/dev/null)}\")\n"
    "    compset -P 1 '-*='\n"
    "    if [[ $lines[-1] == :0 ]]; then\n"
    "        _files\n"
    "    else\n"
    "        lines=(\"${(@)lines[1,-2]/$'\\t'/:}\")\n"
    "        _describe argument lines\n"
    "    fi\n"
    "}\n"
    "if [[ $funcstack[1] == _kubectl-reclaim ]]; then\n"
    "    _kubectl-reclaim \"$@\"\n"
    "else\n"
    "    compdef _kubectl-reclaim kubectl-reclaim\n"
    "fi\n";

static const char for_fish[] =
    "function __kubectl_reclaim\n"
    "    set -l typed (commandline -ct)\n"
    "    set -l flag (string match -r -- '^-[^=]*=' \"$typed\")\n"
    "    set -l lines (" ASK " (commandline -opc)[2..] \"$typed\" 2>/dev/null)\n"
    "    if test \"$lines[-1]\" = :0\n"
    "        set lines (__fish_complete_path (string replace -r -- '^-[^=]*=' '' \"$typed\")) :0\n"
    "    end\n"
    "    string join \\n -- \"$flag\"$lines[..-2]\n"
    "end\n"
    "complete -c kubectl-reclaim -f -a '(__kubectl_reclaim)'\n";

static const char for_kubectl[] = "#!/bin/sh\nexec " ASK " \"$@\"\n";

static enum cli_status run(int argc, char **argv)
{
    static const char *const names[] = {"bash", "zsh", "fish", "kubectl"};
    static const char *const scripts[COUNT_OF(names)] = {for_bash, for_zsh, for_fish, for_kubectl};

    if (cli_next_flag(&cli_completion, argc, argv) != CLI_FLAGS_END)
        return CLI_TROUBLE;

    int index = argc - optind == 1 ? text_index(argv[optind], names, COUNT_OF(names)) : -1;
    if (index < 0)
        return cli_misuse(&cli_completion, "give one of bash, zsh, fish and kubectl");
    fputs(scripts[index], stdout);
    return CLI_OK;
}

const struct cli_command cli_completion = {
    .name = "completion",
    .summary = "Print a script that completes commands and flags in a shell",
    .help = "Usage:\n"
            "  kubectl reclaim completion bash|zsh|fish|kubectl\n\n"
            "A shell's script completes kubectl-reclaim. The script for kubectl makes kubectl's\n"
            "own completion, in any shell, go on after \"kubectl reclaim\": save it on your PATH\n"
            "as the executable kubectl_complete-reclaim. make install does all of this.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim completion kubectl > ~/bin/kubectl_complete-reclaim\n"
                "  chmod +x ~/bin/kubectl_complete-reclaim\n"
                "  source <(kubectl reclaim completion bash)\n",
    .run = run,
    .operand = "bash|zsh|fish|kubectl",
};
