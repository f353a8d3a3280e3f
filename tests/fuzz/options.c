/* Any words as a run's options, a tool's, the MPIPROF_* variables, the site's file, sbatch's
 * options, a rank list, a number or a command to mask. Nothing is run.
 *
 * The input is the choice among those, and then the words. */
#include "cli/options.h"

#include <string.h>
#include <unistd.h>

#include "analysis/input/selection.h"
#include "base/install.h"
#include "base/ranks.h"
#include "base/secrets.h"
#include "base/units.h"
#include "options/config.h"
#include "options/tool.h"
#include "slurm/job_options.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_WORDS = 32, RANKS_TRIED = 64 };

/* The site's file is then in the current folder. */
char *install_path(const char *relative)
{
    return memory_copy_text(strrchr(relative, '/') + 1);
}

static bool settle(void)
{
    struct settings settings;
    if (settings_from_environment(&settings) < 0)
        return false;
    EXPECT(ranks_check(settings.ranks, "") == 0 && ranks_check(settings.replay_ranks, "") == 0);
    EXPECT(settings.trace && settings.max_size > 0 && settings.launch_count > 0);
    EXPECT(settings.delay_ns >= 0 && settings.duration_ns >= 0 && settings.launch_skip >= 0);
    return true;
}

static bool as_run(char **words)
{
    struct options options;
    bool taken = options_parse(&options, words) == 0;
    if (taken && !options.wants_help) {
        EXPECT(*options.program);
        values_export(&options.values, true);
        taken = settle();
    }
    options_free(&options);
    return taken;
}

struct request {
    const char *output, *submit;
    int64_t top;
    bool quiet;
    struct selection selection;
};

static bool as_tool(char **words)
{
    static const struct flag flags[] = {
        {"output", 'o', "FILE", "", flags_take_text, offsetof(struct request, output)},
        {"submit", 0, "OPTIONS", "", flags_take_text, offsetof(struct request, submit), true},
        {"top", 'j', "N", "", flags_take_positive, offsetof(struct request, top)},
        {"quiet", 'q', NULL, "", flags_take_switch, offsetof(struct request, quiet)},
        SELECTION_FLAGS(offsetof(struct request, selection), ""),
        {0},
    };
    static const struct tool_command tool = {{.command = "tool", .flags = flags}, 1, 2, "files"};
    struct request request = {0};
    bool taken = tool_read(&tool, words, &request) >= 0;
    EXPECT(!taken || (request.top >= 0 && request.selection.to_ns <= TIMELINE_MAX_NS));
    return taken;
}

/* The words are an option's name and its variable's value, in turn. */
static bool as_variables(char **words)
{
    for (; words[0] && words[1]; words += 2) {
        char variable[SETTING_VARIABLE_BYTES];
        settings_variable(values_nearest_setting(words[0]), variable);
        setenv(variable, words[1], 1);
    }
    return settle();
}

static bool as_site_file(char **words)
{
    fuzz_write_file("mpiprof.conf", *words, strlen(*words));
    bool taken = config_load() == 0 && settle();
    unlink("mpiprof.conf");
    return taken;
}

static bool as_sbatch_options(char **words)
{
    word_list command = {0};
    char *fault = job_options_add(&command, &(struct settings){.submit_options = *words});
    bool taken = !fault;
    free(job_options_output(*words));
    free(fault);
    words_free(&command);
    return taken;
}

/* A list that is written out again means the same. */
static bool as_ranks(char **words)
{
    if (ranks_check(*words, "--ranks") < 0)
        return false;
    int lowest = ranks_lowest(*words), ranks[RANKS_TRIED];
    EXPECT(lowest < 0 || ranks_contain(*words, lowest, true));
    size_t count = 0;
    for (int rank = 0; rank < RANKS_TRIED; rank++)
        if (ranks_contain(*words, rank, true))
            ranks[count++] = rank;
    EXPECT(!count || ranks[0] == lowest);
    char again[4 * RANKS_TRIED];
    ranks_format(ranks, count, again, sizeof again);
    for (int rank = 0; rank < RANKS_TRIED; rank++)
        EXPECT(ranks_contain(again, rank, true) == ranks_contain(*words, rank, true));
    return true;
}

static bool as_number(char **words)
{
    int64_t count, bytes, ns;
    bool is_size = units_parse_size(*words, &bytes), is_time = units_parse_time(*words, &ns);
    EXPECT((!is_size || bytes >= 0) && (!is_time || ns >= 0));
    EXPECT(!units_parse_count(*words, &count) || (is_size && bytes == count));
    return is_size || is_time;
}

/* A log's command need not be well quoted. */
static bool as_command(char **words)
{
    char *masked = secrets_mask_words(words);
    bool has_secret = strstr(masked, "SECRET_1");
    free(secrets_mask(masked));
    free(secrets_mask(*words));
    free(masked);
    return has_secret;
}

/* The C library takes exponential time and memory for repetitions of repetitions. */
static bool is_hard_pattern(const char *word)
{
    int repetitions = 0;
    for (const char *at = strstr(word, "regex:"); at && *at; at++)
        repetitions += *at == '{' ? 3 : strchr("+*?\\", *at) != NULL;
    return repetitions > 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static bool (*const readers[])(char **) = {as_run,       as_tool,           as_variables,
                                               as_site_file, as_sbatch_options, as_ranks,
                                               as_number,    as_command};
    struct input input = {bytes, bytes + size};
    size_t reader = input_choice(&input, COUNT_OF(readers));
    word_list words = {0};
    bool is_hard = false;
    do {
        words_add(&words, input_text(&input));
        is_hard |= is_hard_pattern(words.items[words.count - 1]);
    } while (input.at < input.end && words.count < MAX_WORDS);
    for (const struct setting *setting = settings_table; setting->name; setting++) {
        char variable[SETTING_VARIABLE_BYTES];
        settings_variable(setting, variable);
        unsetenv(variable);
    }
    if (!is_hard && readers[reader](words.items))
        fputs("taken\n", stderr);
    words_free(&words);
    return 0;
}
