#include "core/pipeline/lanes.hpp"

#include <algorithm>
#include <cmath>
#include <list>
#include <thread>

#include "core/blame.hpp"
#include "core/parallel.hpp"
#include "core/pipeline/memory_gate.hpp"

namespace gpuimg {
namespace {

// The lanes of one GPU, or of the CPU.
struct Crew {
  Crew(BackendChoice::Worker& worker, Index lanes)
      : worker(worker),
        limit(worker.backend->memory().limit()),
        host_limit(worker.backend->host_memory().limit()),
        lanes(lanes) {}

  BackendChoice::Worker& worker;
  Index limit, host_limit, lanes;
  MemoryGate gate;
};

class Lane {
 public:
  Lane(Work& work, const BackendChoice& backends, Crew& crew)
      : work_(work), backends_(backends), crew_(crew), backend_(std::move(crew.worker.backend)) {
    if (backend_) crew_.gate.enter(seat_);
  }

  void run() {
    if (backend_) backend_->enter_thread();
    while (true) {
      crew_.gate.enter(seat_);
      if (!work_.ledger.has_work() || !has_backend()) break;
      if (const auto item = work_.ledger.claim()) process(*item);
    }
    crew_.gate.leave(seat_);
  }

  Index most_held() const { return backend_ ? backend_->memory().most_held() : 0; }
  bool was_used() const { return backend_ != nullptr; }

 private:
  // A GPU with no room for another lane does with those that it has.
  bool has_backend() {
    try {
      if (!backend_) backend_ = backends_.open(crew_.worker.options);
    } catch (const BackendUnavailable&) {
      return false;
    }
    return true;
  }

  void process(Index item) {
    const Job& job = work_.jobs[item];
    if (!job.fault.empty()) return work_.ledger.record(item, {job.input, {}, job.fault});
    const Journal::Digest sources = work_.journal ? work_.journal->sources_of(job) : 0;
    if (work_.options.resume) {
      if (auto skipped = work_.journal->up_to_date(job, sources))
        return work_.ledger.record(item, std::move(*skipped));
    }
    auto [result, files] = run_until_it_fits(item);
    if (result.error) return work_.ledger.record(item, std::move(result));
    work_.ledger.record(
        item, std::move(result),
        [&job, sources, journal = work_.journal, files = std::move(files)](const JobResult& done) {
          if (journal != nullptr) journal->note(job, sources, done, *files);
          blaming(job.output, [&] { files->commit(); });
        });
  }

  // Out of memory, a job goes again alone, and then in ever smaller slabs.
  std::pair<JobResult, std::shared_ptr<StagedFiles>> run_until_it_fits(Index item) {
    constexpr int most_halvings = 8;
    const Job& job = work_.jobs[item];
    std::string shortage;
    for (int attempt = 0;; ++attempt) {
      auto context = item == 0 ? std::move(work_.first) : nullptr;
      if (!context) context = std::make_unique<JobContext>(job, work_.options.job);
      context->backends = {backend_.get(), backends_.other.get()};
      context->progress = [&](double share) { work_.ledger.progress(item, share); };
      try {
        blaming(job.input, [&] {
          context->open();
          make_room(need_of(*context, work_.operation), attempt);
          run_job(*context, work_.operation);
        });
        if (attempt > 1) context->warn("memory ran short, so it went in smaller slabs");
        return {std::move(context->result), context->staged};
      } catch (const FileError& error) {
        if (attempt <= 1) shortage = error.what();
        if (error.kind == FileError::Kind::out_of_memory && attempt <= most_halvings) {
          if (attempt == 0) caution_ *= 2;
          continue;
        }
        // A limit that we have lowered ourselves is not the cause.
        const bool is_shortage = attempt > 1 && error.kind != FileError::Kind::other;
        context->result.error = is_shortage ? shortage : error.what();
        return {std::move(context->result), nullptr};
      }
    }
  }

  void make_room(MemoryNeed need, int attempt) {
    const auto over = [](Index a, Index b) {
      return static_cast<double>(a) / static_cast<double>(std::max<Index>(b, 1));
    };
    // Large files are read and computed on all cores, so that a few in flight are enough.
    const double enough = std::min(over(need.stored, Index{2} << 30), 0.25);
    const double needed =
        caution_ * std::max(over(need.back_end, crew_.limit), over(need.stored, crew_.host_limit));
    const double share =
        attempt > 0 ? 1 : std::min(std::max({over(1, crew_.lanes), enough, needed}), 1.0);
    crew_.gate.resize(seat_, std::max(static_cast<int>(share * MemoryGate::whole), 1));
    const auto allow = [&](MemoryPool& pool, Index limit) {
      pool.set_limit(attempt > 1 ? std::min(limit, need.back_end) >> (attempt - 1) : limit);
      pool.set_share(share);
    };
    allow(backend_->host_memory(), crew_.host_limit);
    allow(backend_->memory(), crew_.limit);
  }

  Work& work_;
  const BackendChoice& backends_;
  Crew& crew_;
  std::unique_ptr<Backend> backend_;
  MemoryGate::Seat seat_{[this] {
    if (!backend_) return;
    backend_->memory().release_spares();
    backend_->host_memory().release_spares();
  }};
  double caution_ = 1.25;  // On estimates; it grows where they prove too low.
};

Index lanes_for_each_worker(const Work& work, const BackendChoice& backends) {
  // Times are to be those of one file alone.
  if (work.options.job.repeat > 0 || backends.other) return 1;
  constexpr Index most_on_a_gpu = 16;
  const Index lanes =
      std::min(std::ssize(work.jobs), thread_count() / std::ssize(backends.workers));
  return std::max<Index>(
      backends.main().computes_in_host_memory() ? lanes : std::min(lanes, most_on_a_gpu), 1);
}

}  // namespace

LaneTotals run_lanes(Work& work, BackendChoice& backends) {
  const Index each = lanes_for_each_worker(work, backends);
  std::list<Crew> crews;
  std::list<Lane> lanes;
  Index all_memory = 0;
  for (BackendChoice::Worker& worker : backends.workers) {
    Crew& crew = crews.emplace_back(worker, each);
    all_memory += crew.limit;
    for (Index i = 0; i < each; ++i) lanes.emplace_back(work, backends, crew);
  }
  {
    std::vector<std::jthread> threads;
    try {
      for (auto lane = std::next(lanes.begin()); lane != lanes.end(); ++lane)
        threads.emplace_back(&Lane::run, &*lane);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer lanes do the work.
    }
    lanes.front().run();
  }
  LaneTotals totals;
  Index largest = 0;
  for (const Lane& lane : lanes) {
    totals.memory_bytes += lane.most_held();
    totals.lanes += lane.was_used() ? 1 : 0;
    largest = std::max(largest, lane.most_held());
  }
  totals.memory_bytes = std::max(std::min(totals.memory_bytes, all_memory), largest);
  return totals;
}

}  // namespace gpuimg
