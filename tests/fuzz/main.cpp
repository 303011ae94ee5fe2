#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "tests/fuzz/targets.hpp"

namespace beambroker::fuzz {
namespace {

const Target* chosen = nullptr;

void write_seeds(const Path& directory) {
    make_directory(directory);
    const Inputs seeds = chosen->seeds();
    for (size_t i = 0; i < seeds.size(); ++i) replace_file(directory / ("seed-" + std::to_string(i)), seeds[i]);
}

/// libFuzzer leaves alone the options that begin with two dashes.
void read_options(std::span<char*> words) {
    std::string_view seed_directory;
    for (const std::string_view word : words) {
        const std::string_view value = word.substr(word.find('=') + 1);
        if (word == "--list") {
            for (const Target& target : targets()) std::cout << target.name << '\n';
            std::exit(0);
        }
        if (word.starts_with("--write-seeds=")) seed_directory = value;
        const auto named = std::ranges::find(targets(), value, &Target::name);
        if (word.starts_with("--target=") && named != targets().end()) chosen = &*named;
    }
    if (chosen == nullptr) {
        std::cerr << "give --target=NAME, with one of the names that --list prints\n";
        std::exit(2);
    }
    if (seed_directory.empty()) return;
    write_seeds(seed_directory);
    std::exit(0);
}

}  // namespace
}  // namespace beambroker::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
    beambroker::fuzz::read_options({*words, static_cast<size_t>(*count)});
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    beambroker::fuzz::chosen->refusal_of({data, size});
    return 0;
}
// NOLINTEND(readability-identifier-naming)
