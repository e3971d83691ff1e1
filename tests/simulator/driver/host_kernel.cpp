// From a recipe to a shared library of the host, kept on disk for later processes.
#include "driver.hpp"

#include <xxhash.h>

#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <set>
#include <spawn.h>
#include <sstream>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

namespace fs = std::filesystem;

// A file's text, followed by that of all that it includes.
static std::string source_text(const std::string &name, std::set<std::string> &seen) {
    if (!seen.insert(name).second) return "";
    std::ifstream file(fs::path(name.rfind("ptx/", 0) == 0 ? SIMULATOR_FOLDER : KERNEL_FOLDER) / name);
    std::string text;
    for (std::string line; std::getline(file, line); text += line + '\n')
        if (line.rfind("#include <", 0) == 0) {
            const size_t start = line.find('<') + 1;
            text += source_text(line.substr(start, line.find('>') - start), seen);
        }
    return text;
}

static bool succeeds(std::vector<std::string> command) {
    std::vector<char *> words;
    words.reserve(command.size() + 1);
    for (std::string &word : command) words.push_back(word.data());
    words.push_back(nullptr);
    pid_t child = 0;
    int status = 0;
    return posix_spawn(&child, words[0], nullptr, nullptr, words.data(), environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

const simulator::Kernel *host_kernel(const std::string &recipe, const std::string &entry) {
    std::istringstream words(recipe);
    std::string file;
    words >> file;
    std::istringstream flags("-std=c++17 -O1 -march=native -ffp-contract=off -w -fPIC -fno-plt -fvisibility=hidden "
                             "-fno-exceptions -pipe -shared -nostdlib -Wl,--no-as-needed");
    std::vector<std::string> command = {HOST_COMPILER, "-I" SIMULATOR_FOLDER, "-I" KERNEL_FOLDER};
    for (std::string flag; flags >> flag;) command.push_back(flag);
    command.insert(command.end(), {ENGINE_LIBRARY, "-x", "c++", fs::path(KERNEL_FOLDER) / file});
    for (std::string define; words >> define;) command.push_back("-D" + define);

    std::set<std::string> seen;
    std::string inputs = source_text(file, seen);
    for (const std::string &word : command) inputs += word + '\n';
    const std::string stem =
        fs::path(CACHE_FOLDER) / (entry + '-' + std::to_string(XXH3_64bits(inputs.data(), inputs.size())));

    // Tests that run side by side want the same kernels at the same time.
    fs::create_directories(CACHE_FOLDER);
    const int lock = open((stem + ".lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666);
    flock(lock, LOCK_EX);
    if (!fs::exists(stem + ".so")) {
        command.insert(command.end(), {"-o", stem + ".part"});
        if (!succeeds(command)) end_test("cannot compile " + recipe + " for the host");
        fs::rename(stem + ".part", stem + ".so");
    }
    close(lock);

    void *library = dlopen((stem + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
    const void *kernel = library ? dlsym(library, entry.c_str()) : nullptr;
    if (!kernel) end_test(dlerror());
    return static_cast<const simulator::Kernel *>(kernel);
}
