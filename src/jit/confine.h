/* Keeps NVRTC from changing the host's process while it compiles for this library.
 *
 * Its first compile takes over SIGINT, SIGTERM and SIGXFSZ for some 15 ms, and puts the handlers back without their
 * flags. It also registers exit handlers as it goes, which would free its data under a running compile. */
#pragma once

#include <link.h>

/* Redirects the library's calls of signal() and __cxa_atexit(), for the life of the process. */
void jg_confine_library(const struct link_map *library);

/* From now on those calls do nothing on this thread. On the host's threads they work as before. */
void jg_confine_thread(void);
