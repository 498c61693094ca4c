#include "core/compare/match_points.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "core/base/parallel.hpp"

namespace gpuimg {
namespace {

constexpr Index none = -1;
constexpr double most_separation = 1 + 1e-9;  // 1.1 and 1.2 are 0.1 apart, despite rounding.

// Which points of A and B may pair. The edges are not stored, since a generous distance makes
// their number quadratic: both sets are sorted along x within tubes, and a point of A keeps the
// stretches of the four tubes that it can reach.
class Neighbours {
 public:
  Neighbours(const Points& a, const Points& b, Vector3 distance)
      : distance_(distance), a_(sorted(a)), b_(sorted(b)), stretches_(a.size()) {
    parallel_ranges(std::ssize(a_), 200, [&](Range part) {
      for (Index i = part.begin; i < part.end; ++i) stretches_[i] = find_stretches(a_[i]);
    });
  }

  const std::array<Range, 4>& candidates(Index a) const { return stretches_[a]; }

  // Squared, and 1 on the ellipsoid.
  double separation(Index a, Index b) const {
    double sum = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double gap = a_[a].place[axis] - b_[b].place[axis];
      if (gap == 0) continue;
      const double share = gap / distance_[axis];
      sum += share * share;
    }
    return sum;
  }

 private:
  using Key = std::tuple<Index, double, double, double>;  // Frame, tube along z and y, x.
  struct Entry {
    Key key;
    Vector3 place;
  };

  // A little more than the ellipsoid's, so that rounding loses no neighbour.
  double width(int axis) const { return 2.002 * distance_[axis] + 1e-3; }

  std::vector<Entry> sorted(const Points& points) const {
    std::vector<Entry> entries;
    entries.reserve(points.size());
    for (const Point& p : points) {
      entries.push_back({{p.frame, std::floor(p.z / width(2)), std::floor(p.y / width(1)), p.x},
                         {p.x, p.y, p.z}});
    }
    std::ranges::sort(entries, {}, &Entry::key);
    return entries;
  }

  std::array<Range, 4> find_stretches(const Entry& entry) const {
    const auto [x, y, z] = entry.place;
    std::array<Range, 4> stretches;
    for (int tube = 0; tube < 4; ++tube) {
      const auto key_at = [&, tube_z = std::floor(z / width(2) - 0.5) + (tube >> 1),
                           tube_y = std::floor(y / width(1) - 0.5) + (tube & 1)](double along) {
        return Key{std::get<0>(entry.key), tube_z, tube_y, along};
      };
      stretches[tube] = {
          std::ranges::lower_bound(b_, key_at(x - width(0) / 2), {}, &Entry::key) - b_.begin(),
          std::ranges::upper_bound(b_, key_at(x + width(0) / 2), {}, &Entry::key) - b_.begin()};
    }
    return stretches;
  }

  Vector3 distance_;
  std::vector<Entry> a_, b_;
  std::vector<std::array<Range, 4>> stretches_;
};

// Indices that can be struck out, and are then skipped in near-constant time.
class Unvisited {
 public:
  explicit Unvisited(Index count) : next_(count + 1) { std::iota(next_.begin(), next_.end(), 0L); }

  void strike(Index i) { next_[i] = i + 1; }
  Index first_from(Index i) {
    while (next_[i] != i) i = next_[i] = next_[next_[i]];
    return i;
  }

 private:
  std::vector<Index> next_;
};

class Matching {
 public:
  Matching(const Points& a, const Points& b, Vector3 distance)
      : neighbours_(a, b, distance),
        partner_of_a_(a.size(), none),
        partner_of_b_(b.size(), none),
        reached_from_(b.size()) {}

  // Where the sets are alike, this start leaves only few and short paths to find.
  Index pair_nearest() {
    constexpr Index most_looks = 256;  // In each tube, so that a crowd takes linear time.
    Unvisited singles(std::ssize(partner_of_b_));
    Index added = 0;
    for (Index a = 0; a < std::ssize(partner_of_a_); ++a) {
      Index nearest = none;
      double least = most_separation;
      for (const Range stretch : neighbours_.candidates(a)) {
        for (Index b = singles.first_from(stretch.begin), looks = 0;
             b < stretch.end && looks < most_looks && least > 0;
             b = singles.first_from(b + 1), ++looks) {
          if (const double separation = neighbours_.separation(a, b); separation < least) {
            least = separation;
            nearest = b;
          }
        }
      }
      if (nearest == none) continue;
      singles.strike(nearest);
      partner_of_a_[a] = nearest;
      partner_of_b_[nearest] = a;
      ++added;
    }
    return added;
  }

  // Grows disjoint alternating trees from all single points of A at once, breadth first, and flips
  // one path in each tree that meets a single point of B. No new pair means the maximum (Berge).
  Index add_pairs() {
    struct Visit {
      Index a, root;
    };
    std::vector<Visit> queue;
    for (Index a = 0; a < std::ssize(partner_of_a_); ++a) {
      if (partner_of_a_[a] == none) queue.push_back({a, a});
    }
    Unvisited unvisited(std::ssize(partner_of_b_));
    Index added = 0;
    for (std::size_t head = 0; head < queue.size(); ++head) {
      const auto [a, root] = queue[head];
      for (const Range stretch : neighbours_.candidates(a)) {
        for (Index b = unvisited.first_from(stretch.begin);
             b < stretch.end && partner_of_a_[root] == none; b = unvisited.first_from(b + 1)) {
          if (neighbours_.separation(a, b) > most_separation) continue;
          unvisited.strike(b);
          reached_from_[b] = a;
          if (partner_of_b_[b] == none) {
            flip_path_to(b);
            ++added;
          } else {
            queue.push_back({partner_of_b_[b], root});
          }
        }
      }
    }
    return added;
  }

 private:
  void flip_path_to(Index b) {
    while (b != none) {
      const Index a = partner_of_b_[b] = reached_from_[b];
      std::swap(b, partner_of_a_[a]);
    }
  }

  Neighbours neighbours_;
  std::vector<Index> partner_of_a_, partner_of_b_;
  std::vector<Index> reached_from_;  // For a point of B, its parent in the tree.
};

}  // namespace

Index count_matches(const Points& a, const Points& b, Vector3 distance) {
  // Searches from the smaller set fail less often, and failing is what takes time.
  Matching matching = a.size() <= b.size() ? Matching(a, b, distance) : Matching(b, a, distance);
  Index pairs = matching.pair_nearest();
  while (const Index added = matching.add_pairs()) pairs += added;
  return pairs;
}

}  // namespace gpuimg
