/* Where the database is, and what happens when it is bad or shared. */
#include "store/fixture.h"

#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(files, .init = set_up, .fini = tear_down);

static jitgemm_status save_mark(int mark) {
    return save(&h100, key_with(mark), choice_with(JG_MEASURED, mark));
}

static bool has_mark(int mark) {
    return found_mark(&h100, key_with(mark)) == mark;
}

static mode_t mode_of(const char *name) {
    struct stat facts;
    cr_assert_eq(stat(scratch_path(name), &facts), 0, "%s", name);
    return facts.st_mode & ACCESSPERMS;
}

/* Lookups miss with one warning, saving fails with the cause, and no byte changes. */
static void assert_refused(const char *cause) {
    size_t bytes = 0;
    size_t bytes_after = 0;
    const char *before = scratch_read(DATABASE, &bytes);
    cr_assert(!has_mark(1) && !has_mark(2) && !has_cubin("image"));
    assert_contains(warnings(), cause);
    cr_assert_eq(strchr(warnings(), '\n')[1], '\0', "more than one warning: %s", warnings());
    cr_assert_eq(save_mark(2), JITGEMM_UNSUPPORTED);
    assert_contains(error.message, cause);
    assert_contains(error.message, scratch_path(DATABASE));
    reopen(":memory:");
    cr_assert_arr_eq(scratch_read(DATABASE, &bytes_after), before, bytes);
    cr_assert_eq(bytes_after, bytes);
}

Test(files, reading_creates_nothing) {
    reopen(scratch_path("folder/tuning.db"));
    cr_assert(!has_mark(1) && !has_cubin("image"));
    reopen(":memory:");
    cr_assert_neq(access(scratch_path("folder"), F_OK), 0);
    cr_assert_str_empty(warnings());
}

Test(files, an_empty_file_is_a_new_one) {
    scratch_write_text(DATABASE, "");
    cr_assert_not(has_mark(1));
    cr_assert(!save_mark(1) && has_mark(1));
    cr_assert_str_empty(warnings());
    cr_assert_str_eq(query("PRAGMA application_id; PRAGMA user_version; PRAGMA journal_mode"), "1246184781\n1\ndelete");
}

Test(files, a_text_file_is_kept) {
    scratch_write_text(DATABASE, "m,n,k\n64,64,64\n");
    assert_refused("not a database");
}

Test(files, a_file_of_one_byte_is_kept) {
    scratch_write_text(DATABASE, "7");
    assert_refused("not a database");
}

Test(files, another_programs_database_is_kept) {
    query("CREATE TABLE addresses (name)");
    assert_refused("belongs to another program");
}

Test(files, a_newer_database_is_kept) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    query("PRAGMA user_version = 1000");
    assert_refused("from a newer jitgemm");
}

Test(files, a_truncated_database_is_kept) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    cr_assert_eq(truncate(scratch_path(DATABASE), 8192), 0);
    assert_refused("malformed");
}

Test(files, a_folder_or_a_pipe_is_refused) {
    cr_assert(mkdir(scratch_path("folder"), 0700) == 0 && mkfifo(scratch_path("pipe"), 0600) == 0);
    for (const char *const *name = (const char *const[]){"folder", "pipe", NULL}; *name; ++name) {
        reopen(scratch_path(*name));
        cr_assert(!has_mark(1) && save_mark(1) == JITGEMM_UNSUPPORTED);
        assert_contains(error.message, "not a regular file");
    }
}

Test(files, a_read_only_database_is_read) {
    enum { NOBODY = 65534 };
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    cr_assert(chmod(scratch_path(DATABASE), 0444) == 0 && chmod(scratch_path(""), 0555) == 0);
    const uid_t user = geteuid();
    if (user == 0 && seteuid(NOBODY) != 0) cr_skip_test("permissions do not bind root");
    const bool is_read = has_mark(1);
    const jitgemm_status status = save_mark(2);
    cr_assert(seteuid(user) == 0 && chmod(scratch_path(""), 0700) == 0);
    cr_assert(is_read && status == JITGEMM_UNSUPPORTED);
    assert_contains(error.message, "readonly");
}

static sqlite3 *hold_lock(const char *sql) {
    sqlite3 *holder = NULL;
    cr_assert(!sqlite3_open(scratch_path(DATABASE), &holder) && !sqlite3_exec(holder, sql, NULL, NULL, NULL));
    return holder;
}

Test(files, a_lock_is_waited_for_once_and_the_next_save_catches_up) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    sqlite3 *holder = hold_lock("BEGIN EXCLUSIVE");
    const double start_ms = jg_now_ms();
    for (int mark = 2; mark < 12; ++mark) cr_assert(!has_mark(1) && save_mark(mark) == JITGEMM_UNSUPPORTED);
    cr_assert_lt(jg_now_ms() - start_ms, 6000, "twenty whole waits would take thirty seconds");
    assert_contains(error.message, "locked");

    sqlite3_close(holder);
    cr_assert_eq(save_mark(12), JITGEMM_OK);
    for (int mark = 1; mark <= 12; ++mark) cr_assert(has_mark(mark), "%d", mark);
    cr_assert_str_eq(query("SELECT count(*) FROM trials"), "12");
}

static void *let_go_soon(void *holder) {
    usleep(50000);
    sqlite3_close(holder);
    return NULL;
}

Test(files, a_wait_that_ran_out_is_forgotten_once_another_commits) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    sqlite3 *holder = hold_lock("BEGIN EXCLUSIVE");
    cr_assert_not(has_mark(1));
    cr_assert_eq(
        sqlite3_exec(holder, "UPDATE winners SET search_version = 2; COMMIT; BEGIN EXCLUSIVE", NULL, NULL, NULL), 0);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, let_go_soon, holder), 0);
    cr_expect(has_mark(1));
    pthread_join(thread, NULL);
}

Test(files, what_a_paused_reader_held_up_is_written_at_close) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    sqlite3 *holder = hold_lock("BEGIN; SELECT * FROM choices");
    char image[] = "image";
    const jg_cubin cubin = cubin_with(image);
    cr_assert_eq(jg_store_save(store, &(jg_record){.cubins = &cubin, .cubin_count = 1}, &error), JITGEMM_UNSUPPORTED);
    image[0] = 'x'; /* the store has a copy */
    cr_assert(has_mark(1));
    sqlite3_close(holder);
    reopen(scratch_path(DATABASE));
    cr_assert(has_cubin("image"));
}

static void *write_patiently(void *status) {
    static const jg_logger silent = {.level = JITGEMM_LOG_OFF};
    const jg_key key = key_with(2);
    const jg_choice choice = choice_with(JG_MEASURED, 2);
    jg_store *own;
    jg_error ignored;
    if (jg_store_open(jg_store_path(store), judge, &silent, &own, &ignored) != JITGEMM_OK) return NULL;
    jg_store_be_patient(own);
    *(jitgemm_status *)status = jg_store_save(own, &(jg_record){&h100, &key, &choice, .writer = JG_BY_TUNE}, &ignored);
    jg_store_close(own);
    return NULL;
}

Test(files, a_command_outwaits_a_paused_reader_and_costs_no_lookup_its_hit) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    sqlite3 *holder = hold_lock("BEGIN; SELECT * FROM choices");
    jitgemm_status status = JITGEMM_UNSUPPORTED;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, write_patiently, &status), 0);
    bool always_hit = true;
    for (const double end_ms = jg_now_ms() + 3200; jg_now_ms() < end_ms; usleep(20000)) always_hit &= has_mark(1);
    sqlite3_close(holder);
    pthread_join(thread, NULL);
    cr_assert(always_hit && status == JITGEMM_OK && has_mark(2));
}

Test(files, a_full_disk_loses_nothing) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, limit.rlim_max});
    const jitgemm_status status = save_mark(2);
    setrlimit(RLIMIT_FSIZE, &limit);
    cr_assert(status == JITGEMM_UNSUPPORTED && has_mark(1) && !has_mark(2));
    cr_assert(!save_mark(3) && has_mark(2));
}

Test(files, a_killed_writers_changes_are_rolled_back) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    const char *path = scratch_path(DATABASE);
    const pid_t writer = fork();
    if (writer == 0) {
        sqlite3 *connection = NULL;
        sqlite3_open(path, &connection);
        sqlite3_exec(connection, "BEGIN; DELETE FROM winners", NULL, NULL, NULL);
        sqlite3_db_cacheflush(connection);
        _exit(0);
    }
    waitpid(writer, NULL, 0);
    cr_assert_eq(access(scratch_path(DATABASE "-journal"), F_OK), 0);
    cr_assert(has_mark(1));
}

Test(files, the_default_database_is_private) {
    umask(0);
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    reopen(NULL);
    cr_assert(!save_mark(1) && has_mark(1), "%s", error.message);
    cr_assert_eq(mode_of("cache/jitgemm"), 0700);
    cr_assert_eq(mode_of("cache/jitgemm/tuning.db"), 0600);
}

static void save_image(void) {
    const jg_cubin cubin = cubin_with("image");
    cr_assert_eq(jg_store_save(store, &(jg_record){.cubins = &cubin, .cubin_count = 1}, &error), JITGEMM_OK);
}

static void assert_only_choices_serve(const char *cause) {
    cr_assert(has_mark(1) && !has_cubin("image") && !save_mark(2) && has_mark(2));
    assert_contains(warnings(), cause);
    cr_assert_eq(strchr(warnings(), '\n')[1], '\0', "more than one warning: %s", warnings());
}

Test(files, a_default_database_that_its_group_can_write_gives_choices_but_no_cubins) {
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    reopen(NULL);
    save_image();
    cr_assert(!save_mark(1) && has_cubin("image") && chmod(jg_store_path(store), 0660) == 0);
    assert_only_choices_serve("another user can write it");
    reopen(scratch_path("cache/jitgemm/tuning.db"));
    cr_assert(has_cubin("image"), "whoever names it trusts its group");
}

Test(files, a_database_that_every_user_can_write_gives_choices_but_no_cubins) {
    save_image();
    cr_assert(!save_mark(1) && has_cubin("image") && chmod(jg_store_path(store), 0646) == 0);
    assert_only_choices_serve("every user can write it");
}

Test(files, no_umask_lets_every_user_write) {
    umask(0);
    reopen(scratch_path("open/tuning.db"));
    save_image();
    cr_assert(mode_of("open") == 0775 && mode_of("open/tuning.db") == 0664 && has_cubin("image"));
}

Test(files, links_may_lead_to_a_file_and_folders_still_to_be_made) {
    cr_assert(symlink("second", scratch_path("first")) == 0 &&
              symlink("folder/b/file.db", scratch_path("second")) == 0 &&
              symlink(scratch_path("real/a"), scratch_path("folder")) == 0);
    reopen(scratch_path("first"));
    cr_assert(!has_mark(1) && !save_mark(1) && has_mark(1), "%s", error.message);
    cr_assert_str_eq(scratch_query("real/a/b/file.db", "SELECT m FROM choices"), "1");

    cr_assert_eq(symlink("loop", scratch_path("loop")), 0);
    reopen(scratch_path("loop"));
    cr_assert_eq(save_mark(1), JITGEMM_UNSUPPORTED);
    assert_contains(error.message, "symbolic links");
}

Test(files, the_default_path_falls_back_on_the_home_folder) {
    setenv("XDG_CACHE_HOME", "not/absolute", 1);
    setenv("HOME", scratch_path("home"), 1);
    cr_assert_eq(mkdir(scratch_path("home"), 0700), 0);
    reopen(NULL);
    cr_assert_str_eq(jg_store_path(store), scratch_path("home/.cache/jitgemm/tuning.db"));
}

Test(files, without_a_home_folder_the_database_is_in_memory) {
    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", scratch_path("home"), 1);
    reopen(NULL);
    cr_assert(!has_mark(1) && !save_mark(1) && has_mark(1));
    cr_assert_neq(access(scratch_path("home"), F_OK), 0);
    assert_contains(warnings(), "set JITGEMM_DB");
    cr_assert_eq(strchr(warnings(), '\n')[1], '\0', "more than one warning: %s", warnings());

    unsetenv("HOME");
    reopen(NULL);
    cr_assert_str_eq(jg_store_path(store), ":memory:");
}

Test(files, a_file_that_is_replaced_between_lookups_is_read_anew) {
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    reopen(scratch_path("other.db"));
    cr_assert(!save_mark(2) && has_mark(2));
    cr_assert_eq(rename(scratch_path(DATABASE), scratch_path("other.db")), 0);
    cr_assert(has_mark(1) && !has_mark(2));
    cr_assert_eq(remove(scratch_path("other.db")), 0);
    cr_assert_not(has_mark(1));
}

Test(files, a_named_database_follows_the_umask) {
    umask(002);
    reopen(scratch_path("team/tuning.db"));
    cr_assert_eq(save_mark(1), JITGEMM_OK);
    cr_assert_eq(mode_of("team"), 0775);
    cr_assert_eq(mode_of("team/tuning.db"), 0664);
}

Test(files, a_relative_path_is_a_name_and_outlasts_a_change_of_folder) {
    cr_assert_eq(chdir(scratch_path("")), 0);
    reopen("file:x?mode=memory");
    cr_assert(chdir("/") == 0 && save_mark(1) == JITGEMM_OK);
    cr_assert_str_eq(scratch_query("file:x?mode=memory", "SELECT m FROM choices"), "1");
}

Test(files, a_database_in_memory_is_its_stores_own) {
    reopen(":memory:");
    cr_assert(!has_mark(1) && !save_mark(1) && has_mark(1));
    reopen(":memory:");
    cr_assert_not(has_mark(1));
    cr_assert_str_empty(warnings());
}

enum { WRITERS = 6, SAVES = 4 };

/* Writer w saves its own shapes, and offers its mark for a shape that all share. A save may lose a long wait. */
static void *write_shapes(void *writer) {
    const int first_mark = 1 + SAVES * (int)(intptr_t)writer;
    for (int mark = first_mark; mark <= first_mark + SAVES; ++mark) {
        const jg_key key = key_with(mark < first_mark + SAVES ? mark : 1000);
        const jg_choice choice = choice_with(JG_MEASURED, mark);
        (void)jg_store_save(store, &(jg_record){.device = &h100, .key = &key, .choice = &choice}, &(jg_error){0});
        (void)has_mark(mark);
    }
    return NULL;
}

static void assert_all_written(void) {
    for (int mark = 1; mark <= WRITERS * SAVES; ++mark) cr_assert(has_mark(mark), "%d", mark);
    cr_assert_neq(found_mark(&h100, key_with(1000)), 0);
}

Test(files, processes_create_and_share_one_file) {
    for (intptr_t writer = 0; writer < WRITERS; ++writer) {
        if (fork() != 0) continue;
        write_shapes((void *)writer);
        jg_store_close(store);
        _exit(0);
    }
    for (int status = 0; wait(&status) > 0;) cr_assert_eq(status, 0);
    assert_all_written();
    cr_assert_str_eq(query("PRAGMA integrity_check; SELECT count(*) FROM choices"), "ok\n25");
}

static void write_from_threads(void) {
    pthread_t threads[WRITERS];
    for (intptr_t writer = 0; writer < WRITERS; ++writer)
        cr_assert_eq(pthread_create(&threads[writer], NULL, write_shapes, (void *)writer), 0);
    for (int writer = 0; writer < WRITERS; ++writer) pthread_join(threads[writer], NULL);
}

Test(files, threads_share_a_store) {
    write_from_threads();
    reopen(scratch_path(DATABASE));
    assert_all_written();

    reopen(":memory:");
    write_from_threads();
    assert_all_written();
}
