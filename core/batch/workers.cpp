#include "core/batch/workers.hpp"

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "core/base/parallel.hpp"

namespace gpuimg {

namespace {

// Shares one device's memory among its workers. A worker keeps its share, and so its buffers, from
// file to file. Where another needs more than is free, it gives both up after its file.
class MemoryShares {
 public:
  static constexpr int whole = 1 << 16;

  struct Claim {
    std::function<void()> free_buffers;
    int share = 0;
  };

  // Before a file is taken: waits for as much as the latest file needed.
  void acquire(Claim& claim);
  // Once the file's size is known.
  void resize(Claim& claim, int share);
  void release(Claim& claim);

 private:
  void give_up(Claim& claim);
  void take(Claim& claim, int share);

  std::mutex mutex_;
  std::condition_variable changed_;
  int free_ = whole, latest_ = whole;
  int growing_ = 0;  // Workers that hold a file and wait for room. They go first.
};

void MemoryShares::acquire(Claim& claim) {
  std::unique_lock lock(mutex_);
  if (claim.share > 0 && growing_ == 0) return;
  give_up(claim);
  changed_.wait(lock, [&] { return growing_ == 0 && free_ >= latest_; });
  take(claim, latest_);
}

void MemoryShares::resize(Claim& claim, int share) {
  std::unique_lock lock(mutex_);
  latest_ = share;
  if (share > claim.share && (growing_ > 0 || share > claim.share + free_)) {
    give_up(claim);
    ++growing_;
    changed_.wait(lock, [&] { return free_ >= share; });
    --growing_;
  }
  take(claim, share);
}

void MemoryShares::release(Claim& claim) {
  const std::scoped_lock lock(mutex_);
  give_up(claim);
}

void MemoryShares::give_up(Claim& claim) {
  if (claim.share > 0) claim.free_buffers();
  take(claim, 0);
}

void MemoryShares::take(Claim& claim, int share) {
  free_ += claim.share - share;
  claim.share = share;
  if (growing_ > 0 || free_ >= latest_) changed_.notify_all();
}

// The workers of one GPU, or of the CPU.
struct SharedDevice {
  SharedDevice(BackendChoice::Device& device, Index workers)
      : device(device),
        limit(device.backend->memory().limit()),
        host_limit(device.backend->host_memory().limit()),
        workers(workers) {}

  BackendChoice::Device& device;
  Index limit, host_limit, workers;
  MemoryShares shares;
};

class Worker {
 public:
  Worker(Work& work, const BackendChoice& backends, SharedDevice& shared)
      : work_(work),
        backends_(backends),
        shared_(shared),
        backend_(std::move(shared.device.backend)) {
    if (backend_) shared_.shares.acquire(claim_);
  }

  void run() {
    if (backend_) backend_->enter_thread();
    while (true) {
      shared_.shares.acquire(claim_);
      if (!work_.queue.has_work() || !has_backend()) break;
      if (const auto item = work_.queue.claim()) process(*item);
    }
    shared_.shares.release(claim_);
  }

  Index most_held() const { return backend_ ? backend_->memory().most_held() : 0; }
  bool was_used() const { return backend_ != nullptr; }

 private:
  // A GPU with no room for another worker does with those that it has.
  bool has_backend() {
    try {
      if (!backend_) backend_ = backends_.open(shared_.device.options);
    } catch (const BackendUnavailable&) {
      return false;
    }
    return true;
  }

  void process(Index item) {
    const Job& job = work_.jobs[item];
    if (!job.fault.empty()) return work_.queue.record(item, {job.input, {}, job.fault});
    const Journal::Digest sources = work_.keeps_journal ? work_.journal.sources_of(job) : 0;
    if (work_.options.job.resumes) {
      if (auto skipped = work_.journal.up_to_date(job, sources)) {
        Checkpoints::remove_spent(job.output);
        return work_.queue.record(item, std::move(*skipped));
      }
    }
    auto [result, files] = run_until_it_fits(item);
    if (result.error || !result.waiting.empty()) return work_.queue.record(item, std::move(result));
    work_.queue.record(item, std::move(result),
                       [&job, sources, journal = work_.keeps_journal ? &work_.journal : nullptr,
                        files = std::move(files)](const JobResult& done) {
                         if (journal != nullptr) journal->note(job, sources, done, *files);
                         blaming(job.output, [&] { files->commit(); });
                       });
  }

  // Out of memory, a job goes again alone, and then in ever smaller blocks.
  std::pair<JobResult, std::shared_ptr<StagedFiles>> run_until_it_fits(Index item) {
    constexpr int most_halvings = 8;
    const Job& job = work_.jobs[item];
    std::string shortage;
    for (int attempt = 0;; ++attempt) {
      auto runner = item == 0 ? std::move(work_.first) : nullptr;
      if (!runner) runner = std::make_unique<JobRunner>(job, work_.options.job);
      runner->settings = [&] { return work_.journal.settings_of(job); };
      try {
        blaming(job.input, [&] {
          runner->open();
          make_room(runner->need(), attempt);
          runner->run({backend_.get(), backends_.other.get()},
                      [&](double share) { work_.queue.progress(item, share); });
        });
        if (attempt > 1) runner->warn("memory ran short, so it went in smaller blocks");
        return {std::move(runner->result), runner->staged};
      } catch (const FileError& error) {
        if (attempt <= 1) shortage = error.what();
        if (error.kind == FileError::Kind::out_of_memory && attempt <= most_halvings) {
          if (attempt == 0) caution_ *= 2;
          continue;
        }
        // A limit that we have lowered ourselves is not the cause.
        const bool is_shortage = attempt > 1 && error.kind != FileError::Kind::other;
        runner->result.error = is_shortage ? shortage : error.what();
        return {std::move(runner->result), nullptr};
      }
    }
  }

  void make_room(MemoryNeed need, int attempt) {
    const auto over = [](Index a, Index b) {
      return static_cast<double>(a) / static_cast<double>(std::max<Index>(b, 1));
    };
    // Large files are read and computed on all cores, so that a few in flight are enough.
    const double enough = std::min(over(need.stored, Index{2} << 30), 0.25);
    const double needed = caution_ * std::max(over(need.back_end, shared_.limit),
                                              over(need.stored, shared_.host_limit));
    const double share =
        attempt > 0 ? 1 : std::min(std::max({over(1, shared_.workers), enough, needed}), 1.0);
    shared_.shares.resize(claim_, std::max(static_cast<int>(share * MemoryShares::whole), 1));
    const auto allow = [&](MemoryPool& pool, Index limit) {
      pool.set_limit(attempt > 1 ? std::min(limit, need.back_end) >> (attempt - 1) : limit);
      pool.set_share(share);
    };
    allow(backend_->host_memory(), shared_.host_limit);
    allow(backend_->memory(), shared_.limit);
  }

  Work& work_;
  const BackendChoice& backends_;
  SharedDevice& shared_;
  std::unique_ptr<Backend> backend_;
  MemoryShares::Claim claim_{[this] {
    if (!backend_) return;
    backend_->memory().release_spares();
    backend_->host_memory().release_spares();
  }};
  double caution_ = 1.25;  // On estimates; it grows where they prove too low.
};

Index workers_for_each_device(const Work& work, const BackendChoice& backends) {
  // Times are to be those of one file alone.
  if (work.options.job.repeat > 0 || backends.other) return 1;
  constexpr Index most_on_a_gpu = 16;
  const Index workers =
      std::min(std::ssize(work.jobs), thread_count() / std::ssize(backends.devices));
  return std::max<Index>(
      backends.main().computes_in_host_memory() ? workers : std::min(workers, most_on_a_gpu), 1);
}

}  // namespace

WorkerTotals run_workers(Work& work, BackendChoice& backends) {
  const Index each = workers_for_each_device(work, backends);
  std::list<SharedDevice> devices;
  std::list<Worker> workers;
  Index all_memory = 0;
  for (BackendChoice::Device& device : backends.devices) {
    SharedDevice& shared = devices.emplace_back(device, each);
    all_memory += shared.limit;
    for (Index i = 0; i < each; ++i) workers.emplace_back(work, backends, shared);
  }
  {
    std::vector<std::jthread> threads;
    try {
      for (auto worker = std::next(workers.begin()); worker != workers.end(); ++worker)
        threads.emplace_back(&Worker::run, &*worker);
    } catch (
        const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer workers do the work.
    }
    workers.front().run();
  }
  WorkerTotals totals;
  Index largest = 0;
  for (const Worker& worker : workers) {
    totals.memory_bytes += worker.most_held();
    totals.workers += worker.was_used() ? 1 : 0;
    largest = std::max(largest, worker.most_held());
  }
  totals.memory_bytes = std::max(std::min(totals.memory_bytes, all_memory), largest);
  return totals;
}

}  // namespace gpuimg
