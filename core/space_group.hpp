#pragma once

#include <array>
#include <string>

/// This header is read as C++17 too, beside gemmi's.
namespace beambroker {

/// The centring of the space group with this symbol or number, as Bravais has it. Throws if there is no such group, or
/// if the cell (a, b, c, α, β, γ) lacks its symmetry.
char check_space_group(const std::string& name, const std::array<double, 6>& cell);

}  // namespace beambroker
