#include <fmt/compile.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>

#include "core/base/parallel.hpp"
#include "core/batch/feature_cache.hpp"
#include "core/batch/journal.hpp"
#include "core/batch/match_job.hpp"
#include "core/batch/output_guard.hpp"
#include "core/batch/shared_output.hpp"
#include "core/batch/work_queue.hpp"
#include "core/io/files/text_file.hpp"
#include "core/preview/feature_pictures.hpp"

namespace gpuimg {
namespace {

// Those that are known before any features are: none for `all` and `similar`.
std::vector<PicturePair> given_pairs(const PairChoice& choice,
                                     const std::vector<Picture>& pictures) {
  if (choice.kind == PairChoice::sequence)
    return pairs_in_sequence(static_cast<int>(pictures.size()), choice.count);
  if (choice.kind != PairChoice::listed) return {};
  try {
    return parse_pair_list(read_plain_text(choice.text), pictures);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--pairs {}: {}", choice.text, error.what()));
  }
}

// The sets of pictures that links join, the largest first.
std::vector<std::vector<int>> groups_of(const std::vector<int>& pictures, Index count,
                                        const std::vector<Link>& links) {
  std::vector<int> parents(count);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](int picture) {
    while (parents[picture] != picture) picture = parents[picture] = parents[parents[picture]];
    return picture;
  };
  for (const Link& link : links) {
    const int a = root(link.a), b = root(link.b);
    parents[std::max(a, b)] = std::min(a, b);
  }
  std::vector<std::vector<int>> groups(count);
  for (const int picture : pictures) groups[root(picture)].push_back(picture);
  std::erase(groups, std::vector<int>{});
  std::ranges::stable_sort(groups, std::greater{}, &std::vector<int>::size);
  return groups;
}

// One shard's pairs, from the feature files to its piece of the list.
class SetMatcher {
 public:
  SetMatcher(const MatchJob& job, const std::vector<Picture>& pictures,
             const BackendChoice& backends, WorkQueue& queue)
      : job_(job),
        pictures_(pictures),
        queue_(queue),
        cache_(pictures, devices_of(backends), job.pairs.kind == PairChoice::similar) {
    // While one worker's pairs are refined and written, a GPU has the others' to do.
    const Index each = backends.main().computes_in_host_memory()
                           ? 1
                           : std::clamp<Index>(thread_count() / std::ssize(backends.devices), 2, 8);
    for (std::size_t device = 0; const auto& [backend, options] : backends.devices) {
      workers_.push_back({backend.get(), device});
      for (Index i = 1; i < each; ++i)
        workers_.push_back({more_backends_.emplace_back(backends.open(options)).get(), device});
      ++device;
    }
    backends.main().enter_thread();
  }

  // Reads every file that is needed, and settles the pairs.
  PairOrder prepare(const std::vector<PicturePair>& given) {
    std::vector<bool> is_needed(pictures_.size(), given.empty());
    for (const auto& [a, b] : given) is_needed[a] = is_needed[b] = true;
    std::vector<int> needed;
    for (int picture = 0; picture < std::ssize(pictures_); ++picture) {
      if (is_needed[picture]) needed.push_back(picture);
    }
    cache_.survey(needed, [&](int picture, const std::string& error) {
      failed.push_back(picture);
      queue_.add_failure({pictures_[picture].path, {}, error});
    });
    if (job_.pairs.kind == PairChoice::all) return PairOrder(static_cast<int>(pictures_.size()));
    if (job_.pairs.kind != PairChoice::similar) return PairOrder(given);
    const Stopwatch watch;
    PairOrder order(similar_pairs(cache_.coarse(), job_.pairs.count, *workers_.front().backend));
    compute_ms_ += watch.ms();
    return order;
  }

  void run(PairOrder order, SharedOutput& output, JobResult& result) {
    const auto [index, count] = job_.shard.value_or(Shard{});
    const auto start_of = [&, count = count](Index shard) {
      return order.size() / count * shard + std::min(shard, order.size() % count);
    };
    const Index pairs = start_of(index + 1) - start_of(index);
    std::istringstream(output.resumed_state()) >> done_.pairs >> done_.linked >> done_.matches;
    resumed_ = done_.pairs;
    for (Index i = 0; i < start_of(index) + resumed_; ++i) order.next();
    queue_.tell([&](BatchObserver& observer) {
      observer.noted(
          fmt::format("matching {} pair{} of {} pictures{}", pairs - resumed_,
                      pairs - resumed_ == 1 ? "" : "s", pictures_.size(),
                      resumed_ > 0 ? fmt::format(", after {} that were done", resumed_) : ""));
      observer.counting_pairs(pairs - resumed_);
    });

    // A round is as many pairs as have room for their pictures.
    std::vector<PicturePair> round;
    std::set<int> used;
    Index bytes = 0;
    for (Index i = resumed_; i < pairs; ++i) {
      const PicturePair pair = order.next();
      const auto more = [&](int side) {
        return used.contains(pair[side]) ? 0 : cache_.bytes_of(pair[side]);
      };
      if (round.size() == most_in_a_round || bytes + more(0) + more(1) > cache_.capacity()) {
        match_round(std::exchange(round, {}), std::exchange(used, {}), output);
        bytes = 0;
      }
      bytes += more(0) + more(1);
      used.insert(pair.begin(), pair.end());
      round.push_back(pair);
    }
    match_round(round, used, output);

    result.ms = {.read = cache_.read_ms, .upload = cache_.upload_ms, .compute = compute_ms_};
    result.results = {{"pictures", std::ssize(pictures_)},
                      {"pairs", pairs},
                      {"resumed_pairs", resumed_},
                      {"linked_pairs", done_.linked},
                      {"matches", done_.matches}};
    queue_.tell([&](BatchObserver& observer) {
      observer.noted(fmt::format("{} of {} pairs are linked", done_.linked, pairs));
    });
  }

  Index worker_count() const { return std::ssize(workers_); }
  Index most_held() const {
    return std::transform_reduce(
        workers_.begin(), workers_.end(), Index{0}, std::plus{},
        [](const Worker& worker) { return worker.backend->memory().most_held(); });
  }

  std::vector<int> failed;

 private:
  static constexpr std::size_t most_in_a_round = 1 << 16, most_at_once = 256;

  struct Worker {
    Backend* backend;
    std::size_t device;
  };
  struct Tally {
    Index pairs = 0, linked = 0, matches = 0;
  };
  struct Finished {
    Tally tally;
    std::vector<std::pair<Index, std::string>> records;
  };

  static std::vector<Backend*> devices_of(const BackendChoice& backends) {
    std::vector<Backend*> devices;
    for (const auto& device : backends.devices) devices.push_back(device.backend.get());
    return devices;
  }

  void match_round(const std::vector<PicturePair>& round, const std::set<int>& used,
                   SharedOutput& output) {
    cache_.hold({used.begin(), used.end()});
    const Stopwatch watch;
    // Enough for one launch to fill a GPU. A row's result and match take some 64 bytes of what the
    // cache leaves.
    const Index most_rows = std::min<Index>(1 << 18, cache_.capacity() / 16 / 64 / worker_count());
    std::vector<std::span<const PicturePair>> batches;
    for (auto first = round.begin(), end = first; first != round.end(); first = end) {
      for (Index rows = 0; end != round.end() && (end == first || rows < most_rows) &&
                           end - first < Index{most_at_once};
           ++end)
        rows += cache_.count_of(end->front());
      batches.emplace_back(first, end);
    }
    std::atomic<std::size_t> claimed = 0;
    std::size_t written = 0;
    std::map<std::size_t, Finished> waiting;  // For an earlier batch.
    std::mutex mutex;
    const auto work = [&](const Worker& worker) {
      worker.backend->enter_thread();
      try {
        for (std::size_t batch = claimed++; batch < batches.size(); batch = claimed++) {
          Finished finished = match_batch(batches[batch], worker);
          const std::scoped_lock lock(mutex);
          waiting[batch] = std::move(finished);
          for (; waiting.contains(written); ++written)
            write(waiting.extract(written).mapped(), output);
        }
      } catch (...) {
        claimed = batches.size();
        throw;
      }
    };
    std::vector<std::future<void>> others;
    for (const Worker& worker : std::span(workers_).subspan(1))
      others.push_back(std::async(std::launch::async | std::launch::deferred, work, worker));
    work(workers_.front());
    for (auto& other : others) other.get();
    compute_ms_ += watch.ms();
  }

  Finished match_batch(std::span<const PicturePair> batch, const Worker& worker) const {
    std::vector<ViewPair> views;
    for (const auto& [a, b] : batch)
      views.push_back({cache_.view(a, worker.device), cache_.view(b, worker.device)});
    Finished finished;
    for (const std::vector<Match>& matches : match_pairs(views, job_.match, *worker.backend)) {
      const auto [a, b] = batch[finished.tally.pairs++];
      if (std::ssize(matches) < job_.match.min_inliers) continue;
      fmt::memory_buffer text;
      fmt::format_to(fmt::appender(text), "{} {}\n", pictures_[a].name, pictures_[b].name);
      for (const Match& match : matches)
        fmt::format_to(fmt::appender(text), FMT_COMPILE("{} {}\n"), match.a, match.b);
      text.push_back('\n');
      finished.records.emplace_back(a * std::ssize(pictures_) + b, fmt::to_string(text));
      ++finished.tally.linked;
      finished.tally.matches += std::ssize(matches);
    }
    return finished;
  }

  void write(const Finished& finished, SharedOutput& output) {
    for (const auto& [key, text] : finished.records) output.add(key, text);
    done_ = {done_.pairs + finished.tally.pairs, done_.linked + finished.tally.linked,
             done_.matches + finished.tally.matches};
    output.checkpoint(fmt::format("{} {} {}\n", done_.pairs, done_.linked, done_.matches));
    queue_.tell(
        [&](BatchObserver& observer) { observer.progressed(real(done_.pairs - resumed_)); });
  }

  const MatchJob& job_;
  const std::vector<Picture>& pictures_;
  WorkQueue& queue_;
  FeatureCache cache_;
  std::vector<std::unique_ptr<Backend>> more_backends_;
  std::vector<Worker> workers_;
  Tally done_;
  Index resumed_ = 0;
  double compute_ms_ = 0;
};

// COLMAP makes a model of each group, and none of a single picture.
void describe_groups(const std::vector<Picture>& pictures, const std::vector<int>& failed,
                     const std::vector<Link>& links, JobResult& result) {
  constexpr std::size_t most_named = 20;
  std::vector<int> usable, alone;
  for (int picture = 0; picture < std::ssize(pictures); ++picture) {
    if (!std::ranges::binary_search(failed, picture)) usable.push_back(picture);
  }
  const auto names_of = [&](const std::vector<int>& group) {
    std::vector<std::string> names;
    for (const int picture : std::span(group).first(std::min(group.size(), most_named)))
      names.push_back(pictures[picture].name);
    if (group.size() > most_named)
      names.push_back(fmt::format("and {} more", group.size() - most_named));
    return fmt::format("{}", fmt::join(names, ", "));
  };
  std::vector<double> sizes;
  for (const std::vector<int>& group : groups_of(usable, std::ssize(pictures), links)) {
    sizes.push_back(real(std::ssize(group)));
    if (group.size() == 1) {
      alone.push_back(group.front());
    } else if (sizes.size() > 1 && sizes.size() <= most_named) {
      result.warnings.push_back(fmt::format("a group of {} pictures is linked to no other: {}",
                                            group.size(), names_of(group)));
    }
  }
  if (!alone.empty()) result.warnings.push_back("linked to no other picture: " + names_of(alone));
  result.results.emplace_back("groups", std::ssize(sizes));
  result.results.emplace_back("group_sizes", sizes);
}

double estimated_ms(const MatchJob& job, const std::vector<Picture>& pictures, Index bytes,
                    Index given) {
  const Index count = std::ssize(pictures);
  const Index features = bytes / count / (pictures.front().path.ends_with(".npz") ? 150 : 400);
  const Index pairs = given > 0 ? given
                                : count * (job.pairs.kind == PairChoice::similar
                                               ? std::min<Index>(job.pairs.count, count / 2)
                                               : count / 2);
  return real(pairs) * job.match.estimated_ms(features, features);
}

}  // namespace

Report run_match_set(const MatchJob& job, const GpuAccess& gpu, BatchObserver& observer) {
  const Stopwatch wall;
  limit_threads(job.machine.threads);
  const std::string pair_list = job.pairs.kind == PairChoice::listed ? job.pairs.text : "";
  const std::vector<Picture> pictures =
      find_pictures(job.inputs, job.recursive, {job.output, job.report, pair_list, job.input_list});
  const std::vector<PicturePair> given = given_pairs(job.pairs, pictures);
  std::vector<std::string> files{pair_list};
  OutputGuard guard;
  Index bytes = 0;
  for (const Picture& picture : pictures)
    bytes += guard.add_input(files.emplace_back(picture.path));
  for (const std::string& list : {pair_list, job.input_list}) guard.add_input(list);
  guard.add_output(job.output, "the matches");
  add_side_outputs(job, guard);

  Facts settings = job.match.parameters();
  // A set leaves out pairs with few matches even where nothing is fitted.
  if (job.match.model == TwoViewModel::none)
    settings.emplace_back("min_inliers", Index{job.match.min_inliers});
  settings.emplace_back("pairs", job.pairs.text);
  JobResult result{.input = job.inputs.front()};
  if (job.shard) result.input += fmt::format(" (shard {}/{})", job.shard->index, job.shard->count);
  Report report{.command = job.command,
                .parameters = settings,
                .steps = {{"match", settings}},
                .shard = job.shard,
                .items = {result}};

  // Both back ends give the same bytes, so a run may go on with either.
  for (const Picture& picture : pictures) settings.emplace_back("picture", picture.name);
  Journal journal;
  journal.set_settings(settings, files, false);
  const Job whole{.input = pictures.front().path, .output = job.output, .preview = job.preview};
  const Journal::Digest sources = journal.sources_of(whole);
  std::string digest = report.list_digest =
      std::to_string(journal.sources_of({whole.input, whole.output}));

  WorkQueue queue(std::move(report), job.report, false, wall, observer);
  std::optional<JobResult> current = job.resume ? journal.up_to_date(whole, sources) : std::nullopt;
  const BackendChoice backends = choose_backend(job.machine, gpu, [&](Backend& /*cpu*/) {
    return current ? 0 : estimated_ms(job, pictures, bytes, std::ssize(given));
  });
  queue.start(backends, 0);
  if (current) {
    current->input = result.input;
    queue.record(0, std::move(*current));
    return queue.close(0, 1);
  }

  std::optional<SetMatcher> matcher;
  try {
    blaming(result.input, [&] {
      if (job.resume)
        StagedFiles::sweep({std::filesystem::path(job.output).parent_path()}, {job.output});
      if (!job.preview.empty())
        blaming(job.preview, [&] { StagedFiles(job.output).stage(job.preview); });
      PairOrder order = matcher.emplace(job, pictures, backends, queue).prepare(given);
      const std::vector<int>& failed = matcher->failed;
      if (failed.size() + 2 > pictures.size())
        throw Error("fewer than two of its files can be read; mend the others");
      for (const int picture : failed) digest += fmt::format("-{}", picture);
      SharedOutput output(job.output, job.shard, digest, job.resume);
      matcher->run(std::move(order), output, result);

      const Stopwatch writing;
      StagedFiles staged(job.output);
      std::vector<Link> links;
      const auto note_link = [&](Index key, std::string_view text) {
        links.push_back({static_cast<int>(key / std::ssize(pictures)),
                         static_cast<int>(key % std::ssize(pictures)),
                         std::ranges::count(text, '\n') - 2});
      };
      if (!output.finish("", staged, note_link)) {
        return queue.tell([&](BatchObserver& told) {
          told.noted(job.output + " will be written when all shards have ended with these options");
        });
      }
      // The shard that writes the list counts all of it.
      for (auto& [name, value] : result.results) {
        if (name == "linked_pairs") value = std::ssize(links);
        if (name == "matches")
          value = std::transform_reduce(links.begin(), links.end(), Index{0}, std::plus{},
                                        std::mem_fn(&Link::matches));
      }
      describe_groups(pictures, failed, links, result);
      if (!job.preview.empty()) {
        std::vector<std::string> names(pictures.size());
        std::ranges::transform(pictures, names.begin(), &Picture::name);
        blaming(job.preview, [&] { draw_links(names, links).write(job.preview, staged); });
      }
      result.outputs = whole.all_outputs();
      if (failed.empty()) journal.note(whole, sources, result, staged);
      blaming(job.output, [&] { staged.commit(); });
      if (failed.empty()) output.drop_checkpoints();
      if (!failed.empty())
        queue.tell([&](BatchObserver& told) {
          told.noted("wrote " + job.output + " from the other files");
        });
      result.ms.write = writing.ms();
    });
    result.steps = {{result.ms.compute, result.results}};
  } catch (const FileError& error) {
    result.error = error.what();
  }
  queue.record(matcher ? std::ssize(matcher->failed) : 0, std::move(result));
  return queue.close(matcher ? matcher->most_held() : 0, matcher ? matcher->worker_count() : 1);
}

}  // namespace gpuimg
