#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace beambroker {

/// The columns of numbers in a file of text as people and their programs save it.
struct NumberTable {
    std::vector<std::vector<double>> columns;  ///< NaN where a field is empty or says so
    std::vector<std::string_view> heading;     ///< the lines above the first row
    std::vector<std::string_view> footing;

    /// The table is the longest run of rows. Blanks, semicolons, bars or commas part the fields, and where commas do
    /// not they are decimal, or among decimal points part the thousands. Throws, naming the line, if something among
    /// the rows is not one.
    static NumberTable parse(std::string_view text);
};

enum class Brackets { hold, ignore };

/// Parted at any of the separators that is not within quotes, nor within brackets that hold.
std::vector<std::string> parted_at(std::string_view line, std::string_view separators,
                                   Brackets brackets = Brackets::hold);

/// Parted as those of a row would be, without quotes.
std::vector<std::string> fields_of(std::string_view line);

}  // namespace beambroker
