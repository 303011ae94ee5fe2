#pragma once

#include "core/file.hpp"
#include "writer/exporter.hpp"

namespace beambroker {

/// What a series gives other crystallographic programs: NAME.stream for stills, and NAME.mtz for a rotation series.
class CrystalFiles final : public Exporter {
public:
    explicit CrystalFiles(Series series);

    Path path() const override { return stream_path_; }
    uint64_t size() const override { return size_; }
    void add(const FrameResult& result) override;
    std::vector<std::string> close(const Closed& results) override;

private:
    /// Whether results of this layout go into the stream, which the first such layout creates.
    bool streams(const ResultLayout& layout);
    void append(const std::string& text);
    void give_up_stream(const std::string& error);
    void write_mtz_file(const Closed& results);

    Series series_;
    Path stream_path_;
    std::vector<std::string> panel_names_;
    Path master_;
    bool wants_stream_;
    std::optional<File> stream_;
    uint64_t size_ = 0;
    std::string chunk_;
    std::vector<std::string> warnings_;
};

}  // namespace beambroker
