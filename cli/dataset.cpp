#include "dataset.h"

#include <filesystem>
#include <set>

#include "files/npz.h"
#include "inputs.h"
#include "sources.h"
#include "terminal.h"
#include "twite/samples.h"
#include "twite/verify.h"

namespace twite::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKinds = "a picture, .npy, .npz or .wav";

bool holds_samples(const fs::path& path) { return kind_of(path) != FileKind::kRaw; }

// The files of a tree, whose folders may be links.
struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> skipped;
  std::set<fs::path> visited;

  void add(const fs::path& folder) {
    if (!visited.insert(fs::canonical(folder)).second) return;
    for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {})) {
      const bool is_hidden = path.filename().string().starts_with('.');
      const fs::file_status status = fs::status(path);
      if (!is_hidden && fs::is_directory(status)) {
        add(path);
      } else {
        (is_hidden || fs::is_other(status) || !holds_samples(path) ? skipped : files)
            .push_back(path);
      }
    }
  }
};

std::vector<std::string> files_in(const std::string& path) try {
  require(fs::exists(path), "there is no file or folder {}", path);
  if (!fs::is_directory(path)) {
    require(holds_samples(path), "{} is not a folder, {}", path, kKinds);
    return {path};
  }
  Listing listing;
  listing.add(path);
  if (const size_t count = listing.skipped.size()) {
    constexpr size_t kNamed = 3;
    const std::string names = comma_separated(
        std::span(listing.skipped).first(std::min(count, kNamed)),
        [&](const fs::path& file) { return printable(file.lexically_relative(path).string()); });
    note(formatted("skipped in {}, as hidden or not {}: {}{}", path, kKinds, names,
                   count > kNamed ? formatted(" and {} more", count - kNamed) : ""));
  }
  require(!listing.files.empty(), "{} has no samples: no file in it is {}", path, kKinds);
  return std::move(listing.files);
} catch (const fs::filesystem_error& error) {
  fail("cannot read {}: {}", printable(error.path1().string()), error.code().message());
}

// Spread evenly, so that a tree with a folder for each class gives many classes. A model with state
// needs a stream without gaps.
template <class Item>
void thin_out(std::vector<Item>& items, const Model& model, const Options& options) {
  const auto most = static_cast<size_t>(options.samples);
  if (most == 0 || items.size() <= most) return;
  for (uint64_t i = 0; model.initial_state.empty() && i < most; ++i) {
    items[i] = items[i * items.size() / most];
  }
  items.resize(most);
}

// Decodes files as they are asked for. The first stay in memory, up to a limit, and the latest.
class Reader {
 public:
  Reader(std::vector<std::string> paths, std::vector<TensorInfo> inputs, PictureOptions picture)
      : paths_(std::move(paths)), inputs_(std::move(inputs)), picture_(std::move(picture)) {}

  const std::vector<TensorInfo>& inputs() const { return inputs_; }

  const Samples& file(size_t index) {
    constexpr uint64_t kKeptBytes = 256 << 20;
    if (index < kept_.size()) return kept_[index];
    if (latest_ && latest_->first == index) return latest_->second;
    latest_.reset();
    Samples samples = decode(paths_[index]);
    if (index > kept_.size() || decoded_bytes_ > kKeptBytes) {
      return latest_.emplace(index, std::move(samples)).second;
    }
    return kept_.emplace_back(std::move(samples));
  }

 private:
  Samples decode(const std::string& path) {
    const MutedNotes muted(decoded_bytes_ > 0);  // The first file speaks for all.
    const bool is_archive = kind_of(path) == FileKind::kArchive;
    require(is_archive || inputs_.size() == 1,
            "{}: the model has {} inputs, so its samples must be .npz files with an array for each",
            printable(path), inputs_.size());
    std::vector<Tensor> arrays;
    if (!is_archive) arrays.push_back(read_input(path, inputs_[0], picture_));
    try {
      if (is_archive) {
        const Npz archive(path);
        for (size_t i = 0; i < inputs_.size(); ++i) arrays.push_back(archive.array_for(inputs_, i));
      }
      for (const Tensor& array : arrays) decoded_bytes_ += array.type.bytes();
      return samples_in(arrays, inputs_);
    } catch (const Error&) {
      rethrow_within(printable(path));
    }
  }

  std::vector<std::string> paths_;
  std::vector<TensorInfo> inputs_;
  PictureOptions picture_;
  std::vector<Samples> kept_;
  std::optional<std::pair<size_t, Samples>> latest_;
  uint64_t decoded_bytes_ = 0;
};

}  // namespace

Samples open_samples(const std::string& path, Model& model, const Options& options) {
  std::vector<std::string> paths = files_in(path);
  protect(paths, options);
  thin_out(paths, model, options);
  const auto reader = std::make_shared<Reader>(paths, model.inputs, options.picture);
  std::vector<std::pair<size_t, size_t>> places;  // A file, and a sample in it.
  for (size_t file = 0; file < paths.size(); ++file) {
    for (size_t i = 0; i < reader->file(file).count; ++i) places.emplace_back(file, i);
    show_progress("reading the samples", file + 1, paths.size());
  }
  thin_out(places, model, options);

  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const TensorInfo& input = reader->inputs()[i];
    if (input.default_shape == model.inputs[i].default_shape) continue;
    note(formatted("input {} is fixed at {}, as in the first sample; --shape sets it",
                   in_quotes(input.name), input.default_shape));
  }
  model.inputs = reader->inputs();
  return {places.size(), [reader, places](size_t index) {
            const auto [file, position] = places.at(index);
            return reader->file(file).read(position);
          }};
}

Samples random_samples(const Model& model, const Options& options) {
  constexpr int kUsualCount = 16;
  std::vector<Type> types;
  for (const TensorInfo& input : model.inputs) types.push_back(assumed_type(input));
  return {static_cast<size_t>(options.samples > 0 ? options.samples : kUsualCount),
          [types](size_t index) {
            std::vector<Tensor> sample;
            for (const Type& type : types) {
              sample.push_back(seeded_tensor(type, index * types.size() + sample.size()));
            }
            return sample;
          }};
}

}  // namespace twite::cli
