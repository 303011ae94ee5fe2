#pragma once

namespace beambroker {

/// The settings of noise correction and tomography.
struct ImagingSettings {};

}  // namespace beambroker
