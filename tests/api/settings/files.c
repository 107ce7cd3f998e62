/* Config files and the environment. */
#include "support/settings.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(files, .init = register_demo, .timeout = 120);

Test(files, each_layer_yields_to_the_next)
{
    assert_setting("workers", "auto", "default");
    write_file("home/.config/plait/plait.conf", "workers = 1\n");
    unsetenv("XDG_CONFIG_HOME");
    use_variable("HOME", format("%s/home", scratch()));
    assert_setting("workers", "1", format("%s/home/.config/plait/plait.conf:1", scratch()));
    write_file("xdg/plait/plait.conf", "[plait]\nworkers = 2\nschedule = static\n");
    use_variable("XDG_CONFIG_HOME", format("%s/xdg", scratch()));
    assert_setting("workers", "2", format("%s/xdg/plait/plait.conf:2", scratch()));
    assert_ok(use_config("[plait]\nworkers = 9\nworkers = 3\n"));
    assert_setting("workers", "3", format("%s/test.conf:3", scratch()));
    use_variable("PLAIT_WORKERS", "");
    cr_assert_str_eq(setting("workers").text, "3");
    use_variable("PLAIT_WORKERS", "4");
    assert_setting("workers", "4", "PLAIT_WORKERS");
    PLAIT_SCOPE("workers=5");
    assert_setting("workers", "5", "scope");
    cr_assert_str_eq(setting("schedule").text, "static");
}

Test(files, a_plugins_key_has_a_section_and_a_variable)
{
    assert_ok(use_config("[demo]\nmax_count = 1\n"));
    cr_assert_eq(setting("demo.max_count").integer, 1);
    use_variable("PLAIT_DEMO_MAX_COUNT", "2");
    cr_assert_eq(setting("demo.max_count").integer, 2);
}

static void assert_reads_clean(const char *name)
{
    cr_assert_str_eq(setting("backend").text, "fork", "%s", name);
    cr_assert_eq(setting("demo.max_count").integer, 12, "%s", name);
    cr_assert_str_eq(setting("demo.text").text, "My Text", "%s", name);
}

Test(files, files_as_people_save_them_read_like_clean_ones)
{
    static const char *const cases[] = {
        "[plait]\nbackend=fork\n[demo]\nmax_count=12\ntext=My Text",
        "[plait]\r\nbackend=fork\r\n\r\n[demo]\r\nmax_count=12\r\ntext=My Text\r\n",
        "[plait]\rbackend=fork\r[demo]\rmax_count=12\rtext=My Text\r",
        "\xef\xbb\xbf[plait]\nbackend=fork\n[demo]\nmax_count=12\ntext=My Text\n",
        "[Plait]\nBACKEND=Fork\n[DEMO]\nMax-Count=12\nText=My Text\n",
        " [ plait ] \n\tbackend = fork \n[demo]\n  max_count\t=\t12\n    text = My Text\t\n",
        "[plait]\nbackend=\"fork\"\n[demo]\nmax_count='12'\ntext=\xe2\x80\x9cMy Text\xe2\x80\x9d\n",
        "; a\n[plait] # b\nbackend=fork # c\n # d\n[demo];e\nmax_count=12 ;f\ntext=\"My Text\"#g\n",
        "backend: fork\n[demo]\nmax_count:\xc2\xa0 12\xc2\xa0\ntext : My Text\n",
        "[demo]\ntext=My Text\n[other]\nkey=1\n[plait]\nbackend=fork\ndemo.max_count=12\n"};
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_ok(use_config(cases[i]));
        assert_reads_clean(cases[i]);
    }
}

Test(files, utf16_is_read_in_both_byte_orders)
{
    static const char text[] = "backend=fork\r\n[demo]\r\nmax_count=12\r\ntext=My Text\r\n";
    for (size_t low = 0; low < 2; low++) {
        unsigned char wide[2 * sizeof text] = {0};
        wide[low] = 0xff;
        wide[1 - low] = 0xfe;
        for (size_t i = 0; text[i] != '\0'; i++)
            wide[2 + 2 * i + low] = (unsigned char)text[i];
        use_variable("PLAIT_CONFIG", write_bytes("wide.conf", wide, sizeof wide));
        assert_reads_clean("UTF-16");
        write_bytes("wide.conf", wide + 2, sizeof wide - 2);
        assert_code(plait_settings_reload(), PLAIT_ECONFIG);
        assert_message("wide.conf:1: this is not text; save the file as UTF-8");
    }
}

Test(files, values_keep_what_only_looks_like_syntax)
{
    static const char *const cases[][2] = {{"\" a ; b # c \" ; d", " a ; b # c "},
                                           {"a#b;c=d:e", "a#b;c=d:e"},
                                           {"\"a\\\"b\\\\c\\d\"", "a\"b\\c\\d"},
                                           {"'a\\\\\"'", "a\\\\\""},
                                           {"it's $HOME %s", "it's $HOME %s"},
                                           {"caf\xc3\xa0", "caf\xc3\xa0"},
                                           {"\"\"", ""},
                                           {"# nothing", ""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_ok(use_config(format("[demo]\ntext = %s\n", cases[i][0])));
        cr_assert_str_eq(setting("demo.text").text, cases[i][1]);
    }
}

Test(files, a_long_line_is_read_whole_and_a_huge_file_is_refused)
{
    static char text[(1 << 20) + 2] = "[demo]\ntext=";
    const size_t head = strlen(text);
    memset(text + head, 'x', (1 << 20) - head);
    assert_ok(use_config(text));
    cr_assert_eq(strlen(setting("demo.text").text), (1 << 20) - head);
    text[1 << 20] = 'x';
    assert_code(use_config(text), PLAIT_ECONFIG);
    assert_message("it is larger than 1 MiB");
}

Test(files, a_bad_line_is_named_and_never_quoted)
{
    static const char *const cases[][2] = {
        {"\r\n\r\nhunter2\r\n", ":3: expected \"key = value\""},
        {"[plait\n", ":1: expected"},
        {"[]\n", ":1: expected"},
        {"[plait] workers = 2\n", ":1: expected"},
        {"= hunter2\n", ":1: expected"},
        {"stack size = 1M\n", ":1: expected"},
        {"[demo]\ntext = a\n  hunter2\n", ":3: expected"},
        {"[demo]\ntext = \"hunter2\n", ":2: the value has no closing quote"},
        {"[demo]\ntext = 'a' hunter2\n", ":2: the value goes on after its closing quote"},
        {"[aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]\n", ":1: the name is too long"},
        {"#\nschedule = static.\n", ":2); expected auto or static"},
        {"schedule =\n", ":1); expected auto or static"},
        {"[lock]\ndir = ~/locks\n", ":2); expected a directory"},
        {"[lock]\ncluster_dir = $SCRATCH/locks\n", ":2); expected a directory"},
        {"plugin_path = /a:plugins\n", ":1); expected directories"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_code(use_config(cases[i][0]), PLAIT_ECONFIG);
        assert_message(format("%s/test.conf%s", scratch(), cases[i][1]));
        cr_assert_null(strstr(plait_last_error()->message, "hunter2"));
    }
}

Test(files, a_named_file_must_be_readable)
{
    setenv("PLAIT_CONFIG", format("%s/absent", scratch()), 1);
    assert_code(plait_settings_reload(), PLAIT_ECONFIG);
    assert_message("/absent (from PLAIT_CONFIG): No such file");
    setenv("PLAIT_CONFIG", scratch(), 1);
    assert_code(plait_settings_reload(), PLAIT_ECONFIG);
    assert_message("Is a directory");
}

Test(files, an_empty_file_or_a_pipe_without_a_writer_sets_nothing)
{
    assert_ok(use_config(""));
    const char *fifo = format("%s/fifo", scratch());
    cr_assert_eq(mkfifo(fifo, 0600), 0);
    use_variable("PLAIT_CONFIG", fifo);
    assert_setting("workers", "auto", "default");
}

Test(files, the_users_file_is_never_relative_to_the_current_directory)
{
    write_file("here/plait/plait.conf", "workers = 2\n");
    cr_assert_eq(chdir(scratch()), 0);
    unsetenv("HOME");
    use_variable("XDG_CONFIG_HOME", "here");
    assert_setting("workers", "auto", "default");
}

Test(files, a_scope_keeps_its_values_through_a_reload)
{
    use_variable("PLAIT_WORKERS", "2");
    {
        PLAIT_SCOPE("schedule=static");
        use_variable("PLAIT_WORKERS", "3");
        cr_assert_str_eq(setting("workers").text, "2");
    }
    PLAIT_SCOPE("schedule=static");
    cr_assert_str_eq(setting("workers").text, "3");
}

/* The kernel treats a program whose effective group is not its real one as it does a setuid one. */
static const char *probe_origins(gid_t group)
{
    const char *probe = format("%s/tests/api/settings/probe.test", test_builddir);
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        if (dup2(ends[1], STDOUT_FILENO) >= 0 && setegid(group) == 0)
            execl(probe, probe, "plugin_path", "workers", "schedule", (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    char said[1024] = {0};
    cr_assert_gt(read(ends[0], said, sizeof said - 1), 0);
    close(ends[0]);
    cr_assert_eq(waitpid(child, NULL, 0), child);
    return format("%s", said);
}

Test(files, a_privileged_program_ignores_the_environment_and_the_users_files)
{
    const gid_t group = getgid();
    if (setegid(group + 1) != 0 || setegid(group) != 0)
        cr_skip_test("only root can change its group");
    write_file("plait/plait.conf", "schedule = static\n");
    setenv("XDG_CONFIG_HOME", scratch(), 1);
    setenv("PLAIT_PLUGIN_PATH", scratch(), 1);
    assert_ok(use_config("workers = 2\n"));
    cr_assert_str_eq(
        probe_origins(group),
        format("PLAIT_PLUGIN_PATH;%s/test.conf:1;%s/plait/plait.conf:1;", scratch(), scratch()));
    cr_assert_str_eq(probe_origins(group + 1), "default;default;default;");
}
