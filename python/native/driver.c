#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2, MAX_DEVICES = 256, INVALID_DEVICE = 101 };

static struct {
    bool is_loaded;
    int (*cuCtxGetDevice)(int *device);
    int (*cuDevicePrimaryCtxRetain)(void **context, int device);
    int (*cuCtxPushCurrent)(void *context);
    int (*cuCtxPopCurrent)(void **context);
    int (*cuStreamIsCapturing)(void *stream, int *status);
    int (*cuStreamSynchronize)(void *stream);
} driver;

/* Whoever made the arrays has initialised the driver. Each version is that of the prototype above. */
static void load(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    int (*find)(const char *, void **, int, uint64_t, int *) = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
#define FIND(name, version) (find(#name, (void **)&driver.name, version, 0, NULL) == 0 && driver.name)
    driver.is_loaded = find && FIND(cuCtxGetDevice, 2000) && FIND(cuDevicePrimaryCtxRetain, 7000) &&
                       FIND(cuCtxPushCurrent, 4000) && FIND(cuCtxPopCurrent, 4000) &&
                       FIND(cuStreamIsCapturing, 10000) && FIND(cuStreamSynchronize, 2000);
}

static bool is_loaded(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return driver.is_loaded;
}

int jg_driver_enter(int device, void *stream, bool *is_pushed) {
    static void *_Atomic primaries[MAX_DEVICES]; /* retained for the life of the process */
    *is_pushed = false;
    int current = 0;
    if ((uintptr_t)stream > PER_THREAD_STREAM || !is_loaded()) return 0;
    if (driver.cuCtxGetDevice(&current) == 0 && current == device) return 0;
    if (device < 0 || device >= MAX_DEVICES) return INVALID_DEVICE;

    void *context = atomic_load(&primaries[device]);
    int result = context ? 0 : driver.cuDevicePrimaryCtxRetain(&context, device);
    if (result != 0) return result;
    atomic_store(&primaries[device], context);
    result = driver.cuCtxPushCurrent(context);
    *is_pushed = result == 0;
    return result;
}

void jg_driver_leave(bool is_pushed) {
    void *popped = NULL;
    if (is_pushed) (void)driver.cuCtxPopCurrent(&popped);
}

bool jg_driver_is_capturing(void *stream) {
    int status = 0;
    return (uintptr_t)stream > LEGACY_STREAM && is_loaded() && driver.cuStreamIsCapturing(stream, &status) == 0 &&
           status != 0;
}

int jg_driver_synchronize(void *stream) {
    return is_loaded() ? driver.cuStreamSynchronize(stream) : 0;
}
