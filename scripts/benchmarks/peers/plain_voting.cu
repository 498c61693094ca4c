// Iterative voting as the reference program does it: a thread for each voxel, which tests every
// voxel of its cone's bounding box. A voter is its unit direction in x, y, z and its weight in w.

struct Place {
  int x, y, z;     // This thread's voxel.
  int nx, ny, nz;  // The volume's extent.

  __device__ Place(int width, int height, int depth)
      : x(blockIdx.x * blockDim.x + threadIdx.x),
        y(blockIdx.y * blockDim.y + threadIdx.y),
        z(blockIdx.z * blockDim.z + threadIdx.z),
        nx(width),
        ny(height),
        nz(depth) {}

  __device__ bool is_inside() const { return x < nx && y < ny && z < nz; }
  __device__ int index(int dx = 0, int dy = 0, int dz = 0) const {
    return ((z + dz) * ny + y + dy) * nx + x + dx;
  }
};

struct Cone {
  float4 voter;
  float reach, cos_phi, sin_phi;

  // How many voxels the cone spans along a way on which its direction has this component.
  __device__ int span(float component) const {
    if (component >= cos_phi) return int(reach);
    const float across = sqrtf(fmaxf(1 - component * component, 0.0f));
    return int(reach * fmaxf(component * cos_phi + across * sin_phi, 0.0f));
  }

  template <class Visit>
  __device__ void for_each_offset(const Place& tip, Visit visit) const {
    const int x0 = -min(span(-voter.x), tip.x), x1 = min(span(voter.x), tip.nx - 1 - tip.x);
    const int y0 = -min(span(-voter.y), tip.y), y1 = min(span(voter.y), tip.ny - 1 - tip.y);
    const int z0 = -min(span(-voter.z), tip.z), z1 = min(span(voter.z), tip.nz - 1 - tip.z);
    for (int dz = z0; dz <= z1; ++dz) {
      for (int dy = y0; dy <= y1; ++dy) {
        for (int dx = x0; dx <= x1; ++dx) {
          const float along = dx * voter.x + dy * voter.y + dz * voter.z;
          const float squared = dx * dx + dy * dy + dz * dz;
          const bool within_angle = along > 0 && along * along >= cos_phi * cos_phi * squared;
          if (within_angle && squared <= reach * reach) visit(dx, dy, dz);
        }
      }
    }
  }
};

__device__ float4 aimed(float x, float y, float z, float weight) {
  const float scale = weight > 0 ? rsqrtf(x * x + y * y + z * z) : 0.0f;
  return make_float4(x * scale, y * scale, z * scale, weight);
}

extern "C" __global__ void aim_downhill(float4* voters, const float* image, int nx, int ny,
                                        int nz) {
  const Place at(nx, ny, nz);
  if (!at.is_inside()) return;
  const float x = image[at.index(-(at.x > 0), 0, 0)] - image[at.index(at.x < nx - 1, 0, 0)];
  const float y = image[at.index(0, -(at.y > 0), 0)] - image[at.index(0, at.y < ny - 1, 0)];
  const float z = image[at.index(0, 0, -(at.z > 0))] - image[at.index(0, 0, at.z < nz - 1)];
  voters[at.index()] = aimed(x, y, z, sqrtf(x * x + y * y + z * z));
}

extern "C" __global__ void vote(const float4* voters, float* votes, int nx, int ny, int nz,
                                float reach, float cos_phi, float sin_phi) {
  const Place at(nx, ny, nz);
  if (!at.is_inside()) return;
  const Cone cone{voters[at.index()], reach, cos_phi, sin_phi};
  cone.for_each_offset(
      at, [&](int dx, int dy, int dz) { atomicAdd(&votes[at.index(dx, dy, dz)], cone.voter.w); });
}

extern "C" __global__ void aim_at_most_votes(float4* voters, const float* __restrict__ votes,
                                             int nx, int ny, int nz, float reach, float cos_phi,
                                             float sin_phi) {
  const Place at(nx, ny, nz);
  if (!at.is_inside()) return;
  const Cone cone{voters[at.index()], reach, cos_phi, sin_phi};
  float4 best = make_float4(0, 0, 0, 0);  // An offset and its votes.
  cone.for_each_offset(at, [&](int dx, int dy, int dz) {
    const float count = votes[at.index(dx, dy, dz)];
    if (count > best.w) best = make_float4(dx, dy, dz, count);
  });
  if (best.w > 0) voters[at.index()] = aimed(best.x, best.y, best.z, cone.voter.w);
}
