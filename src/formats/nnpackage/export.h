// Writes nnpackages.
#pragma once

#include <string>
#include <string_view>

namespace twite::nnpackage {

// Makes `folder` a package of one circle model, and gives the size of its two files. One rename
// turns an earlier package into the new one, and the folder's other files stay.
size_t save(const std::string& folder, std::string_view circle);

}  // namespace twite::nnpackage
