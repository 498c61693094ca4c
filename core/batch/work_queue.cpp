#include "core/batch/work_queue.hpp"

#include <utility>

#include "core/base/error.hpp"

namespace gpuimg {
namespace {

void settle(JobResult& result, WorkQueue::Commit& pending) {
  const WorkQueue::Commit commit = std::exchange(pending, nullptr);
  try {
    if (commit) result.ms.write += elapsed_ms([&] { commit(result); });
  } catch (const FileError& error) {
    result.error = error.what();
  }
  if (result.error) result.outputs.clear();
}

}  // namespace

WorkQueue::WorkQueue(Report report, std::string path, bool fail_fast, const Stopwatch& wall,
                     BatchObserver& observer)
    : report_(std::move(report)),
      path_(std::move(path)),
      fail_fast_(fail_fast),
      wall_(wall),
      observer_(observer) {
  // Better to hear of it now than after a night's work.
  if (!path_.empty()) blaming(path_, [&] { StagedFiles(path_).stage(path_); });
  on_interrupt_.emplace([this] { end_early(); });
}

void WorkQueue::start(const BackendChoice& backends, Index passed_over) {
  {
    const std::scoped_lock lock(mutex_);
    report_.backend = backends.main().name();
    for (const auto& device : backends.devices)
      report_.devices.push_back(device.backend->device_name());
    report_.start_s = wall_.seconds();
  }
  const std::scoped_lock lock(observer_mutex_);
  observer_.started(std::ssize(report_.items), passed_over, backends);
}

bool WorkQueue::has_work() {
  const std::scoped_lock lock(mutex_);
  return claimed_ < std::ssize(report_.items) && !(fail_fast_ && has_failed_);
}

std::optional<Index> WorkQueue::claim() {
  const std::scoped_lock lock(mutex_);
  if (claimed_ == std::ssize(report_.items) || (fail_fast_ && has_failed_)) return std::nullopt;
  return claimed_++;
}

void WorkQueue::progress(Index item, double share) {
  std::unique_lock lock(mutex_);
  const double done = add_progress(item, share);
  lock.unlock();
  const std::scoped_lock telling(observer_mutex_);
  observer_.progressed(done);
}

double WorkQueue::add_progress(Index item, double share) {
  return done_ += share - std::exchange(shares_[item], share);
}

void WorkQueue::record(Index item, JobResult result, Commit commit) {
  if (!fail_fast_) settle(result, commit);
  std::unique_lock lock(mutex_);
  has_failed_ |= result.error.has_value();
  waiting_[item] = {std::move(result), std::move(commit)};
  for (; !is_halted_ && waiting_.contains(settled_); ++settled_) {
    Finished finished = std::move(waiting_.extract(settled_).mapped());
    settle(finished.result, finished.commit);
    if (fail_fast_ && finished.result.error) has_failed_ = is_halted_ = true;
    report_.items[settled_] = std::move(finished.result);
  }
  const double done = add_progress(item, 1);
  shares_.erase(item);
  const Index settled = settled_;
  lock.unlock();

  const std::scoped_lock telling(observer_mutex_);
  announce(settled);
  observer_.progressed(done);
}

void WorkQueue::add_failure(JobResult failure) {
  std::unique_lock lock(mutex_);
  report_.items.insert(report_.items.begin() + settled_++, std::move(failure));
  lock.unlock();
  tell([&](BatchObserver&) { announce(settled_); });
}

void WorkQueue::tell(const std::function<void(BatchObserver&)>& news) {
  const std::scoped_lock telling(observer_mutex_);
  news(observer_);
}

void WorkQueue::announce(Index settled) {
  while (told_ < settled) observer_.finished(report_.items[told_++]);
}

Report WorkQueue::close(Index memory_bytes, Index workers) {
  {
    const std::scoped_lock lock(mutex_);
    waiting_.clear();
    for (Index item = settled_; item < std::ssize(report_.items); ++item) {
      report_.stopped = report_.items[item].skipped = Skip::fail_fast;
    }
    report_.memory_bytes = memory_bytes;
    report_.workers = workers;
    write();
  }
  on_interrupt_.reset();
  return std::move(report_);
}

void WorkQueue::write() {
  report_.wall_s = wall_.seconds();
  if (!path_.empty()) blaming(path_, [&] { write_report(report_, path_); });
}

void WorkQueue::end_early() {
  mutex_.lock();  // For good: the other threads stop here, or at their staged files.
  StagedFiles::abandon_all();
  std::vector<Index> to_tell;  // After the report is safe, since a message may block.
  for (Index item = settled_; item < std::ssize(report_.items); ++item) {
    if (const auto finished = waiting_.find(item); finished != waiting_.end() && !fail_fast_) {
      report_.items[item] = finished->second.result;
      to_tell.push_back(item);
    } else {
      report_.stopped = report_.items[item].skipped = Skip::interrupted;
    }
  }
  std::string trouble;
  try {
    write();
  } catch (const FileError& error) {
    trouble = error.what();
  }
  end_within(2);
  observer_mutex_.lock();
  announce(settled_);
  for (const Index item : to_tell) observer_.finished(report_.items[item]);
  observer_.interrupted(report_, trouble);
}

}  // namespace gpuimg
