#include "broker/sources/input_file.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "broker/sources/cbf.hpp"
#include "broker/sources/hdf5_plain.hpp"
#include "broker/sources/nexus.hpp"
#include "broker/sources/tiff.hpp"
#include "broker/sources/tiff_reader.hpp"
#include "broker/sources/tomography_files.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

bool named_as_cbf(const Path& path) {
    const std::string name = lower_case(path.filename().string());
    return name.ends_with(".cbf") || name.ends_with(".cbf.gz") || name.ends_with(".cbf.bz2");
}

bool named_as_tiff(const Path& path) {
    const std::string name = lower_case(path.filename().string());
    return name.ends_with(".tif") || name.ends_with(".tiff");
}

std::vector<Path> images_in(const Path& directory) {
    for (const auto wanted : {named_as_cbf, named_as_tiff}) {
        std::vector<Path> inside;
        for (const auto& entry : std::filesystem::directory_iterator{directory}) {
            // macOS leaves a "._NAME" beside each file that it copies.
            const bool hidden = entry.path().filename().string().starts_with('.');
            if (wanted(entry.path()) && !hidden) inside.push_back(entry.path());
        }
        std::ranges::sort(inside, [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
        if (!inside.empty()) return inside;
    }
    fail("{}: the directory has no CBF or TIFF files; for HDF5, name the files or their master", directory.string());
}

}  // namespace

InputFile::InputFile(Location location)
    : location_{std::move(location)}, format_{with_context(name(), [&] { return find_format(); })} {}

InputFile::Format InputFile::find_format() const {
    const Path& path = location_.file;
    if (!location_.dataset.empty()) {
        if (!is_hdf5(path)) fail("it is not HDF5, so it has no datasets");
        return Format::plain_hdf5;
    }
    if (named_as_cbf(path)) return Format::cbf;
    if (is_tiff(path)) return Format::tiff;
    if (is_hdf5(path) && is_data_exchange(path)) return Format::data_exchange;
    if (is_hdf5(path)) return is_master(path) ? Format::master : Format::plain_hdf5;
    return named_as_tiff(path) ? Format::tiff : Format::cbf;
}

std::string InputFile::series_name() const {
    std::string stem = location_.file.filename().string();
    stem = stem.substr(0, stem.find('.'));
    if (stem.ends_with("_master")) return stem.substr(0, stem.rfind('_'));
    const size_t last_letter = stem.find_last_not_of("0123456789");
    const bool numbered = (format_ == Format::cbf || format_ == Format::tiff) && last_letter != std::string::npos &&
                          stem[last_letter] == '_';
    return numbered ? stem.substr(0, last_letter) : stem;
}

InputFile::Count InputFile::count_frames() const {
    if (format_ == Format::cbf) return {};
    if (format_ != Format::tiff) {
        const std::unique_ptr<FrameSource> source = open(PixelType::int32);
        return {source->announced_count(), source->frame_count()};
    }
    try {
        const uint64_t pages = TiffReader{location_.file}.page_count();
        return {pages, pages};
    } catch (const Error&) {
        return {};  // the cause is given when that frame is read
    }
}

std::unique_ptr<FrameSource> InputFile::open(PixelType convert_to) const {
    return with_context(name(), [&] {
        switch (format_) {
            case Format::cbf: return open_cbf(location_.file);
            case Format::tiff: return open_tiff(location_.file, convert_to);
            case Format::master: return open_nexus(location_.file, convert_to);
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
