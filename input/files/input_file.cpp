#include "input/files/input_file.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/cbf_header.hpp"
#include "input/files/formats.hpp"
#include "input/files/nexus.hpp"
#include "input/files/tiff_reader.hpp"
#include "input/files/tomography_files.hpp"
#include "input/unpack.hpp"

namespace beambroker {
namespace {

using Endings = std::span<const char* const>;
constexpr std::array cbf_endings{".cbf", ".cbf.gz", ".cbf.bz2"};
constexpr std::array tiff_endings{".tif", ".tiff"};
constexpr std::array edf_endings{".edf", ".edf.gz", ".edf.bz2"};

bool has_ending(const Path& path, Endings endings) {
    const std::string name = lower_case(path.filename().string());
    return std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

bool begins_as_edf(const Path& path) try {
    return std::filesystem::is_regular_file(path) && is_edf(unpack_start(path, 512));
} catch (const Error&) {
    return false;
}

/// A point may also be part of the name, as in lyso_0.5M, so only what is known to be an extension is taken off.
std::string without_extensions(const Path& path) {
    constexpr std::string_view known =
        " .gz .bz2 .cbf .img .tif .tiff .ome .btf .tf8 .edf .h5 .hdf .hdf5 .he5 .nxs .nx .nx5 .nexus .cxi ";
    Path name = path.filename();
    while (name.has_extension() &&
           known.find(' ' + lower_case(name.extension().string()) + ' ') != std::string_view::npos) {
        name = name.stem();
    }
    return name.string();
}

size_t start_of_last_digits(const std::string& text) {
    return text.find_last_not_of("0123456789") + 1;
}

std::vector<Path> images_in(const Path& directory) {
    for (const Endings wanted : std::array<Endings, 3>{cbf_endings, tiff_endings, edf_endings}) {
        std::vector<Path> inside;
        for (const auto& entry : std::filesystem::directory_iterator{directory}) {
            // macOS leaves a "._NAME" beside each file that it copies.
            const bool hidden = entry.path().filename().string().starts_with('.');
            if (has_ending(entry.path(), wanted) && !hidden) inside.push_back(entry.path());
        }
        std::ranges::sort(inside, [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
        if (!inside.empty()) return inside;
    }
    fail("{}: the directory has no CBF, TIFF or EDF files; for HDF5, name the files or their master",
         directory.string());
}

}  // namespace

InputFile::InputFile(Location location)
    : location_{std::move(location)}, format_{with_context(name(), [&] { return find_format(); })} {}

InputFile::Format InputFile::find_format() const {
    const Path& path = location_.file;
    if (!location_.dataset.empty()) {
        if (!is_hdf5(path)) fail("it is not HDF5, so it has no datasets");
        return names_nexus_group(location_) ? Format::master : Format::plain_hdf5;
    }
    if (has_ending(path, cbf_endings)) return Format::cbf;
    if (is_tiff(path)) return Format::tiff;
    if (is_hdf5(path) && is_data_exchange(path)) return Format::data_exchange;
    if (is_hdf5(path)) return is_master(path) ? Format::master : Format::plain_hdf5;
    if (has_ending(path, edf_endings) || begins_as_edf(path)) return Format::edf;
    return has_ending(path, tiff_endings) ? Format::tiff : Format::cbf;
}

std::string InputFile::absolute_location() const {
    return std::filesystem::absolute(location_.file).string() + (location_.dataset.empty() ? "" : "::") +
           location_.dataset;
}

std::string InputFile::series_name() const {
    std::string stem = without_extensions(location_.file);
    if (stem.ends_with("_master")) return stem.substr(0, stem.rfind('_'));
    const size_t digits = start_of_last_digits(stem);
    if (!is_image_file() || digits == 0) return stem;
    // After a point, they are a frame's number in scan.0001, but a fraction in lyso_0.125.
    const std::string before = stem.substr(0, digits - 1);
    const bool after_point = stem[digits - 1] == '.' && start_of_last_digits(before) == before.size();
    return stem[digits - 1] == '_' || after_point ? before : stem;
}

std::optional<uint64_t> InputFile::number() const {
    constexpr size_t most_digits = 12;
    const std::string stem = without_extensions(location_.file);
    const std::string digits = stem.substr(start_of_last_digits(stem));
    if (digits.empty() || digits.size() > most_digits) return std::nullopt;
    return std::stoull(digits);
}

FileSurvey InputFile::survey() const {
    if (!is_image_file()) {
        const std::unique_ptr<FrameSource> source = open(PixelType::int32);
        return {source->announced_count(), source->frame_count(), source->header().goniometer};
    }
    try {
        if (format_ == Format::cbf) return {.axes = read_cbf_goniometer(location_.file), .number = number()};
        if (format_ == Format::edf) {
            const uint64_t images = count_edf_images(location_.file);
            return {images, images, std::vector<GoniometerAxis>{}, number()};
        }
        const TiffReader file{location_.file};
        SeriesHeader header = plain_header(1, 1, 1, PixelType::int32);
        read_pilatus_header(file.description(), header);
        return {file.page_count(), file.page_count(), header.goniometer, number()};
    } catch (const Error&) {
        return {.number = number()};  // the cause is given when that frame is read
    }
}

std::unique_ptr<FrameSource> InputFile::open(PixelType convert_to) const {
    return with_context(name(), [&] {
        switch (format_) {
            case Format::cbf: return open_cbf(location_.file);
            case Format::tiff: return open_tiff(location_.file, convert_to);
            case Format::edf: return open_edf(location_.file, convert_to);
            case Format::master: return open_nexus(location_, convert_to);
            case Format::data_exchange: return open_data_exchange(location_.file, convert_to);
            default: return open_plain_hdf5(location_, convert_to);
        }
    });
}

std::unique_ptr<FrameSource> InputFile::open_as_first() const {
    constexpr uint64_t frames_tried = 16;
    std::array<std::unique_ptr<FrameSource>, 2> sources{open(PixelType::int32)};
    if (!sources[0]->converts()) return std::move(sources[0]);
    sources[1] = open(PixelType::uint32);
    std::string first_defect;
    for (uint64_t id = 0; id < std::min(frames_tried, sources[0]->frame_count()); ++id) {
        for (auto& source : sources) {
            const std::string defect = source->read_or_flag(id).defect;
            if (defect.empty()) return std::move(source);
            if (first_defect.empty()) first_defect = defect;
        }
    }
    fail("{}: {}", name(), first_defect);
}

std::vector<InputFile> list_input_files(const std::vector<std::string>& paths) {
    std::vector<InputFile> files;
    for (const std::string& path : paths) {
        const Location location{path};
        if (std::error_code error; !std::filesystem::exists(location.file, error)) {
            fail("{}: {}", location.file.string(), error ? error.message() : "no such file");
        }
        if (std::filesystem::is_directory(location.file) && location.dataset.empty()) {
            for (const Path& inside : images_in(location.file)) files.emplace_back(Location{inside.string()});
        } else {
            files.emplace_back(location);
        }
    }
    return files;
}

}  // namespace beambroker
