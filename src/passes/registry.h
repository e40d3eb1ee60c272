// What the runtime may know of the passes that an application adds.
#pragma once

namespace twite {

bool has_registered_passes();  // Once true, it stays so.

}  // namespace twite
