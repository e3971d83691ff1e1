/* What kernel sources must avoid because NVRTC compiles it wrongly, which the simulator's compiler does not show. */
#include <criterion/criterion.h>

#include <glob.h>
#include <regex.h>
#include <stdio.h>

/* Where the body of a discarded branch has a pragma outside any braces, NVRTC also drops the next loop that has one. */
static bool has_unbraced_pragma(const char *text) {
    regex_t pattern;
    cr_assert_eq(regcomp(&pattern, "\n *(} )?(if constexpr|else)[^{;]*(for \\([^{\n]*\\)[^{;]*)*\n#pragma",
                         REG_EXTENDED | REG_NOSUB),
                 0);
    const bool found = regexec(&pattern, text, 0, NULL, 0) == 0;
    regfree(&pattern);
    return found;
}

Test(source, a_branch_that_may_be_discarded_has_braces_around_its_pragmas) {
    cr_assert(has_unbraced_pragma("\n  if constexpr (A)\n#pragma unroll\n  for (;;) f();"));
    cr_assert(has_unbraced_pragma("\n  } else\n  for (int i = 0; i < 2; ++i)\n#pragma unroll\n  for (;;) f();"));
    cr_assert_not(has_unbraced_pragma("\n  if constexpr (A) f();\n#pragma unroll\n  for (;;) f();"));

    glob_t files;
    cr_assert_eq(glob(KERNEL_FOLDER "/{*.cu,*/*.cuh}", GLOB_BRACE, NULL, &files), 0);
    for (char **path = files.gl_pathv; *path; ++path) {
        FILE *file = fopen(*path, "r");
        char *text = NULL;
        size_t capacity = 0;
        cr_assert(file && getdelim(&text, &capacity, '\0', file) > 0, "%s", *path);
        cr_expect_not(has_unbraced_pragma(text), "%s", *path);
        free(text);
        fclose(file);
    }
    globfree(&files);
}
