#include "jit/confine.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C library has it, and no header of C declares it */
int __cxa_atexit(void (*handler)(void *), void *argument, void *library);

static _Thread_local bool is_confined;

void jg_confine_thread(void) {
    is_confined = true;
}

static sighandler_t confined_signal(int number, sighandler_t handler) {
    return is_confined ? SIG_DFL : signal(number, handler);
}

static int confined_atexit(void (*handler)(void *), void *argument, void *library) {
    return is_confined ? 0 : __cxa_atexit(handler, argument, library);
}

static void *pointer_to(ElfW(Addr) address) {
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): ELF holds addresses as numbers */
}

/* The loader has made the addresses among these absolute. */
static ElfW(Addr) dynamic_entry(const struct link_map *library, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; ++entry)
        if (entry->d_tag == tag) return entry->d_un.d_ptr;
    return 0;
}

/* Changes the slot through which the library calls the function `name` of another. */
static void redirect(const struct link_map *library, const char *name, void *replacement) {
    const ElfW(Rela) *slots = pointer_to(dynamic_entry(library, DT_JMPREL));
    const ElfW(Sym) *symbols = pointer_to(dynamic_entry(library, DT_SYMTAB));
    const char *names = pointer_to(dynamic_entry(library, DT_STRTAB));
    const size_t count = dynamic_entry(library, DT_PLTRELSZ) / sizeof *slots, page_bytes = (size_t)getpagesize();
    for (size_t index = 0; index < count; ++index) {
        if (strcmp(names + symbols[ELF64_R_SYM(slots[index].r_info)].st_name, name) != 0) continue;
        const ElfW(Addr) slot = library->l_addr + slots[index].r_offset;
        if (mprotect(pointer_to(slot - slot % page_bytes), page_bytes, PROT_READ | PROT_WRITE) == 0)
            *(void **)pointer_to(slot) = replacement;
    }
}

void jg_confine_library(const struct link_map *library) {
    /* A plug-in that has this code linked in must now stay loaded. */
    Dl_info self;
    if (dladdr((void *)confined_signal, &self)) (void)dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    redirect(library, "signal", (void *)confined_signal);
    redirect(library, "__cxa_atexit", (void *)confined_atexit);
}
