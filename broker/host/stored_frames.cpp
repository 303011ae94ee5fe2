#include "broker/host/stored_frames.hpp"

#include "input/files/inputs.hpp"
#include "writer/frame_reader.hpp"

namespace beambroker {

StoredFrames stored_frames(const SeriesRecord& record, const SeriesPaths& paths) {
    if (record.has_data_files())
        return std::bind_front(&FrameReader::read, std::make_shared<FrameReader>(record, paths));
    return
        [header = record.header, source = std::shared_ptr<FrameSource>{}](uint64_t id) mutable -> std::optional<Frame> {
            const FrameLinks& links = header->links.value();
            if (!source) source = open_inputs(links.inputs, links.plan_is_imposed ? header->scan_plan : nullptr);
            Frame frame = source->read_or_flag(id);
            if (!frame.defect.empty()) return std::nullopt;
            frame.images.resize(1);
            frame.message.parts = {frame.images.front().chunk};  // by which queues count its memory
            return frame;
        };
}

}  // namespace beambroker
